"""Recognise an inference engine's launch and read its options."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cachelint.families.deployment.facts import Engine, EngineLaunch, Setting
from cachelint.families.deployment.words import Word, base_name, through
from cachelint.findings import Span


class Option(NamedTuple):
    span: Span
    values: tuple[Word, ...] = ()
    """Empty for a bare flag."""


class Opening(NamedTuple):
    """A port that can be reached from outside the private network."""

    port: str
    """The container's port or range; anything but digits stands for any port."""
    how: Setting


@dataclass(frozen=True)
class Surroundings:
    """Where a command runs. The default is straight on a host."""

    hosts: tuple[str, ...] = ()
    own_network: bool = False
    openings: tuple[Opening, ...] = ()
    versions: Mapping[Engine, Setting] = field(default_factory=dict)
    environment: Mapping[str, Word] = field(default_factory=dict)


class Invocation(NamedTuple):
    engine: Engine
    span: Span
    options: dict[str, Option]


_PROGRAMS: dict[Engine, str] = {
    "vLLM": r"(?:vllm(?:[@=]\S+)?|vllm\.entrypoints\.cli\.main) serve"
    r"|vllm\.entrypoints\.\S*(?:api_server(?:\.entry)?|grpc_server)",
    "SGLang": r"sglang(?:_router)?\.launch_server|sglang serve",
    "llama.cpp": r"llama-server(?:\.exe)?",
    "Ollama": r"ollama serve",
    "TGI": r"text-generation-launcher",
    "TensorRT-LLM": r"trtllm-serve",
}
_IMAGES: dict[Engine, str] = {
    "vLLM": r"vllm(?:-(?:openai|cpu|gpu|tpu|rocm|cuda|server)[\w-]*)?(?::.*)?",
    "SGLang": r"sglang(?::.*)?",
    "llama.cpp": r"llama[.-]cpp:server.*|llama-server(?::.*)?",
    "Ollama": r"ollama(?::.*)?",
    "TGI": r"text-generation-inference(?::.*)?",
}
# Other publishers' tags count their own releases.
_MAKERS_TAG = re.compile(r"(?:^|/)(?:vllm/vllm-[\w-]+|lmsysorg/sglang):v?(\d+\.\d+\.\d+)")
_PIN = re.compile(r"(vllm|sglang)(?:\[.*\])?(?:==|@)(\d+\.\d+\.\d+)")
_VLLM_ONLY = re.compile(
    r"--(?:prefix.caching.hash.algo|kv.transfer.config|enable.prompt.tokens.details"
    r"|(?:en|dis)able.prefix.caching|kv.offloading.backend)"
)
_LAUNCHERS = re.compile(
    r"python[\d.]*|exec|env|sudo|nohup|setsid|nice|timeout|stdbuf|numactl|taskset|srun|mpirun|torchrun|command"
    r"|uvx?|pipx|poetry|pdm|pipenv|pixi|(?:micro)?mamba|conda|tini|dumb-init|gosu|su-exec|screen|time"
    r"|\$.*"
)
_DEFAULT_PORTS: dict[Engine, int] = {
    "vLLM": 8000,
    "SGLang": 30000,
    "llama.cpp": 8080,
    "Ollama": 11434,
    "TGI": 80,
    "TensorRT-LLM": 8000,
}
_GRPC_PORT = "50051"
_ENVIRONMENT: dict[Engine, dict[str, str]] = {
    "vLLM": {"VLLM_API_KEY": "api-key"},
    "llama.cpp": {"LLAMA_ARG_HOST": "host", "LLAMA_ARG_PORT": "port", "LLAMA_API_KEY": "api-key"},
    "TGI": {"PREFIX_CACHING": "enable-prefix-caching", "PORT": "port", "API_KEY": "api-key"},
}
_CACHE_SWITCHES = {
    "enable-prefix-caching": True,
    "enable-block-reuse": True,
    "no-enable-prefix-caching": False,
    "disable-prefix-caching": False,
    "disable-radix-cache": False,
}


def launch_from_keywords(engine: Engine, span: Span, keywords: Mapping[str, Word]) -> EngineLaunch:
    """For `LLM(...)` and its like. A value is its literal, or else its source text."""
    options = {option_name(name): Option(value.span, (value,)) for name, value in keywords.items()}
    return launch_from_options(engine, span, options, Surroundings(own_network="host" not in options))


def find_invocation(argv: Sequence[Word]) -> Invocation | None:
    names = [base_name(word.text) for word in argv]
    for index in range(len(argv) if names and _LAUNCHERS.fullmatch(names[0]) else len(argv[:1])):
        if names[index] in ("install", "add", "-v"):
            break
        for engine, program in _PROGRAMS.items():
            for end in (index + 1, index + 2):
                if re.fullmatch(program, " ".join(names[index:end])):
                    options = parse_options(argv[end:])
                    span = through(argv[index].span, argv[end - 1].span)
                    if names[index].endswith("grpc_server"):
                        options.setdefault("port", Option(span, (Word(_GRPC_PORT, span),)))
                    return None if options.keys() & {"help", "version"} else Invocation(engine, span, options)
    return None


def image_invocation(image: Word, arguments: Sequence[Word]) -> Invocation | None:
    """What an image's own entry point makes of the arguments."""
    engine = image_engine(image.text)
    if engine is None and any(_VLLM_ONLY.match(word.text) for word in arguments):
        engine = "vLLM"
    if engine == "Ollama" and arguments and arguments[0].text != "serve":
        return None
    if engine is None or (engine == "SGLang" and not (arguments and arguments[0].text.startswith("--"))):
        return None
    if arguments and base_name(arguments[0].text) in ("sh", "bash", "sleep", "python", "python3", "tail"):
        return None
    return Invocation(engine, image.span, parse_options(arguments))


def image_engine(image: str) -> Engine | None:
    name = base_name(image.partition("@")[0])
    return next((engine for engine, pattern in _IMAGES.items() if re.fullmatch(pattern, name)), None)


def image_versions(image: Word | None) -> dict[Engine, Setting]:
    if image and (engine := image_engine(image.text)) and (tag := _MAKERS_TAG.search(image.text)):
        return {engine: Setting(tag[1], image.span)}
    return {}


def pinned_versions(argv: Sequence[Word]) -> dict[Engine, Setting]:
    pins = ((pin, word.span) for word in argv if (pin := _PIN.match(word.text)))
    return {"vLLM" if pin[1] == "vllm" else "SGLang": Setting(pin[2], span) for pin, span in pins}


def option_name(spelling: str) -> str:
    return spelling.lstrip("-").replace("_", "-")


def parse_options(arguments: Sequence[Word]) -> dict[str, Option]:
    options: dict[str, Option] = {}
    name = ""
    for word in arguments:
        if flag := re.match(r"(--?[A-Za-z][\w.-]*)[= ]?", word.text):
            name = option_name(flag[1])
            # llama.cpp adds up repeated keys.
            earlier = options.pop(name, Option(word.span)).values
            value = (word.part(flag.end()),) if flag.end() < len(word.text) else ()
            options[name] = Option(
                word.part(0, flag.end(1)).span, (earlier if name == "api-key" else ()) + value
            )
        elif name:
            options[name] = Option(options[name].span, (*options[name].values, word))
    return options


def launch_from_options(
    engine: Engine, span: Span, options: Mapping[str, Option], around: Surroundings | None = None
) -> EngineLaunch:
    around = around or Surroundings()
    options = {**_environment_options(engine, around.environment), **options}
    host, port = _value(options, "host") or _value(options, "hostname"), _value(options, "port")
    number = _DEFAULT_PORTS[engine] if port is None else _number(port.value)
    switches = [_CACHE_SWITCHES[n] == _is_on(option) for n, option in options.items() if n in _CACHE_SWITCHES]
    reports = options.get("enable-prompt-tokens-details") or options.get("enable-cache-report")
    keys = options.get("api-key") or options.get("api-key-file")
    return EngineLaunch(
        engine=engine,
        span=span,
        hosts=around.hosts,
        port=number,
        version=around.versions.get(engine),
        prefix_caching=switches[-1] if switches else None,
        hash_algorithm=_value(options, "prefix-caching-hash-algo"),
        connectors=_connectors(options),
        offloading=_value(options, "kv-offloading-backend") if "kv-offloading-size" in options else None,
        reports_hits=reports.span if reports and _is_on(reports) else None,
        calls_tools="tool-server" in options,
        api_keys=_key_names(engine, options),
        api_keys_span=keys.span if keys else None,
        exposure=_exposure(host, number, around),
        open_by_default=host is None and not around.own_network and engine in ("vLLM", "TGI"),
    )


def is_public_address(address: str) -> bool:
    """True for every interface and for a routable address; false for names and unknown values."""
    try:
        parsed = ipaddress.ip_address(address.strip("[]") or "::")
    except ValueError:
        return False
    return parsed.is_unspecified or parsed.is_global


def _exposure(host: Setting | None, port: int | None, around: Surroundings) -> Setting | None:
    if host and re.match(r"127\.|localhost|\[?::1\b", host.value):
        return None
    for opening in around.openings:
        low, _, high = opening.port.partition("-")
        first, last = _number(low), _number(high or low)
        if port is None or first is None or last is None or first <= port <= last:
            return opening.how
    if host and not around.own_network and is_public_address(host.value):
        return Setting(f"it listens on {host.value or 'every interface'}", host.span)
    return None


def _environment_options(engine: Engine, environment: Mapping[str, Word]) -> dict[str, Option]:
    values = {option: environment.get(name) for name, option in _ENVIRONMENT.get(engine, {}).items()}
    if engine == "Ollama" and (address := environment.get("OLLAMA_HOST")):
        parts = re.match(r"(?:\w+://)?(\[.*\]|[^:/]*)(?::(\d+))?", address.text)
        if parts and address.text:
            values["host"] = Word(parts[1], address.span)
            values["port"] = Word(parts[2], address.span) if parts[2] else None
    return {option: Option(value.span, (value,)) for option, value in values.items() if value}


def _value(options: Mapping[str, Option], name: str) -> Setting | None:
    option = options.get(name)
    return Setting(option.values[0].text, option.values[0].span) if option and option.values else None


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,5}", text) else None


def _is_on(option: Option) -> bool:
    return not option.values or option.values[0].text.lower() not in ("false", "0", "no", "off")


def _connectors(options: Mapping[str, Option]) -> tuple[Setting, ...]:
    configs = (option for name, option in options.items() if name.startswith("kv-transfer-config"))
    values = (value for option in configs for value in option.values)
    found = [Setting(w.text, w.span) for value in values for w in value.find_all(r"\b[A-Z]\w*Connector\w*")]
    storage = _value(options, "hicache-storage-backend")
    return (*found, storage) if storage else tuple(found)


def _key_names(engine: Engine, options: Mapping[str, Option]) -> tuple[str, ...]:
    if file := _value(options, "api-key-file"):
        return (base_name(file.value),)
    keys = [word.text for word in options["api-key"].values] if "api-key" in options else []
    if engine == "llama.cpp":
        keys = [key for listed in keys for key in listed.split(",")]
    # After the first, an unknown word may as well be further options.
    keys[1:] = [key for key in keys[1:] if not re.search(r"(?i)^\$.*(args|opts|options|flags|@)", key)]
    names = (re.match(r"\$[({]?(?:cat \S*/)?([\w.-]+)", key) for key in keys if key)
    return tuple(name[1] if name else "" for name in names)
