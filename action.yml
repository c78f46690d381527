name: cachelint
description: Find cache leaks between the tenants of an LLM service
branding:
  icon: shield
  color: blue

inputs:
  paths:
    description: Files and folders to report on, one a line
    default: .
  args:
    description: More options for `cachelint check`, separated by white space
    default: ""
  sarif-file:
    description: Where to write the SARIF report; empty for none
    default: cachelint.sarif
  check-lock:
    description: With "true", also fail if cachelint.lock is missing or out of date
    default: "false"
  python-version:
    description: The Python that runs cachelint; it need not be the project's
    default: "3.13"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # -I keeps modules in the checked repository from standing in for venv's and pip's own.
    - name: Install cachelint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/cachelint"
        "$RUNNER_TEMP/cachelint/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    # Inputs arrive as variables, so that the shell never reads them as code.
    - name: Run cachelint
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_CHECK_LOCK: ${{ inputs.check-lock }}
        PYTHONPATH: ""
      run: |
        read -r -a options <<< "${INPUT_ARGS//$'\n'/ }"
        paths=()
        while read -r path; do
          if [[ -n $path ]]; then paths+=("$path"); fi
        done <<< "$INPUT_PATHS"
        check() { "$RUNNER_TEMP/cachelint/bin/cachelint" check "${options[@]}" "$@" -- "${paths[@]}"; }

        status=0
        if [[ -n $INPUT_SARIF_FILE ]]; then
          rm -f -- "$INPUT_SARIF_FILE"
          check --format sarif --output "$INPUT_SARIF_FILE" --exit-zero || status=$?
        fi
        check --format github || status=$?
        case $INPUT_CHECK_LOCK in
          true) "$RUNNER_TEMP/cachelint/bin/cachelint" lock --check -- "${paths[@]}" || status=$((status | $?)) ;;
          false) ;;
          *) echo '::error::check-lock must be true or false'; status=2 ;;
        esac
        exit "$((status > 2 ? 2 : status))"
