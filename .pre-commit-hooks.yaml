- id: cachelint
  name: cachelint
  description: Find cache keys, vector searches and engine calls that leak between tenants
  entry: cachelint check --force-exclude
  language: python
  # Python files, then `cachelint.project.deployment_names.DEPLOYMENT_FILES`.
  files: &checked '\.pyw?$|\.(?i:ya?ml|conf|nginx|vhost|acl|redis|sh|bash|zsh|sbatch|slurm|service|dockerfile)(\.(template|tmpl|tpl|j2|jinja2?|in))?$|(^|/)(Dockerfile|Containerfile|Procfile)([._-][^/]*)?$|(^|/)sites-(available|enabled)/[^/]+$|(^|/)[^/]*nginx[^/]*(/[^/]+)*\.(template|tmpl|tpl|j2|inc)$|(^|/)\.env([._-][^/]*)?$|\.env(\.(example|sample|template))?$'
  # Each run reads the whole project and starts its own workers.
  require_serial: true
- id: cachelint-fix
  name: cachelint --fix
  description: Scope cache keys and salts by the caller's identity, and report what is left
  entry: cachelint check --force-exclude --fix
  language: python
  files: '\.pyw?$'
  require_serial: true
- id: cachelint-lock
  name: cachelint lock
  description: Keep cachelint.lock up to date, and refuse a change that takes an input out of a key
  entry: cachelint lock
  language: python
  files: *checked
  require_serial: true
