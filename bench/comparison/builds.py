"""Fetches and builds the peers, and each subject for each of them and for the ruler."""

import os
import tarfile
from dataclasses import dataclass
from pathlib import Path

from .shell import NATIVE, REPOSITORY, Failure, emptied, need, run
from .subjects import Subject

HONGGFUZZ = "0.5.63"
PEERS = ("honggfuzz", "libfuzzer", "afl++")
# Each kind of build but statewalk's own, and its compiler. A recipe's own -O comes later, and wins.
COMPILERS = {
    "ruler": "statewalk-cc -fprofile-instr-generate -fcoverage-mapping"
    " -mllvm -runtime-counter-relocation -Qunused-arguments",
    "honggfuzz": "clang -O1 -g1 -fsanitize=address"
    " -fsanitize-coverage=trace-pc-guard,trace-cmp,trace-div,indirect-calls",
    "libfuzzer": "clang -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,fuzzer-no-link",
    "afl++": "env AFL_QUIET=1 AFL_USE_ASAN=1 AFL_LLVM_CMPLOG=1 afl-clang-fast",
}
# ASan's own `crypt` makes `configure` think that no library is needed.
CRYPT = "-Wl,--no-as-needed,-lcrypt"
DRIVER_EDITS = (
    # Each trial has namespaces of its own already.
    ("    netDriver_initNsIfNeeded();", "(void)netDriver_initNsIfNeeded;"),
    # A restart should not cost half a second, nor each reset connection a line of log.
    ("util_sleepForMSec(500)", "util_sleepForMSec(5)"),
    ("PLOG_W(", "PLOG_D("),
    # A `main` may take the environment as a third argument.
    ("HonggfuzzNetDriver_main(int argc, char** argv);", "HonggfuzzNetDriver_main(int, char**, char**);"),
    ("_main(hfnd_globals.argc_server, hfnd_globals.argv_server", "_main(hfnd_globals.argc_server, hfnd_globals.argv_server, environ"),
    ("_main(*argc, *argv", "_main(*argc, *argv, environ"),
)


@dataclass(frozen=True)
class Build:
    folder: Path

    def lines(self, name: str) -> list[str]:
        return (self.folder / name).read_text().splitlines()

    @property
    def command(self) -> list[str]:
        # OpenSSL gets the small key, so that time goes to the protocol and not to signing.
        small = {f"{self.folder}/{it}.pem": f"{self.folder}/small-{it}.pem" for it in ("cert", "key")}
        return [small.get(word, word) for word in self.lines("command")]

    @property
    def options(self) -> list[str]:
        """statewalk's own. In a trial's namespace everyone is root, and some servers refuse that."""
        return self.lines("options") or ["--user", str(os.getuid())]

    @property
    def configuration(self) -> str | None:
        return next((word for word in self.command if word.endswith(".conf")), None)

    def command_with(self, configuration: str | None) -> list[str]:
        return [configuration if configuration and word == self.configuration else word for word in self.command]

    def rivals_command(self, subject: Subject, folder: Path) -> list[str]:
        """The command with what an expert adds. A changed configuration is written to `folder`."""
        changed = None
        if subject.configuration and self.configuration:
            changed = folder / Path(self.configuration).name
            changed.write_text(Path(self.configuration).read_text() + subject.configuration)
        return [*self.command_with(str(changed) if changed else None), *subject.arguments]

    def modules(self, subject: Subject) -> list[Path]:
        return sorted((self.folder / "source").glob(subject.modules)) if subject.modules else []


class Workshop:
    """The cache of builds. What is there is not built again."""

    def __init__(self, cache: Path, statewalk: Path) -> None:
        if any(character.isspace() for character in f"{cache}{statewalk}{NATIVE}"):
            raise Failure("builds need paths without blanks: move the checkout, or set STATEWALK_CACHE")
        self.cache = cache
        self.statewalk = statewalk
        self.tools = cache / "compare" / "tools"
        self.tools.mkdir(parents=True, exist_ok=True)

    def compiled(self, source: str, ending: str = ".o", compiler: str = "clang") -> Path:
        made = self.tools / (source + ending)
        if not made.exists():
            kind = "-c" if ending == ".o" else "-shared"
            run([*compiler.split(), "-O2", "-fPIC", kind, NATIVE / f"{source}.c", "-o", made])
        return made

    def honggfuzz(self) -> Path:
        """Its source tree, with the fuzzer and its libraries built."""
        tree = self.tools / "honggfuzz" / f"honggfuzz-{HONGGFUZZ}" / "honggfuzz"
        if (tree / "built").exists():
            return tree
        need("cargo", "make")
        print("building honggfuzz", flush=True)
        run(["cargo", "info", f"honggfuzz@{HONGGFUZZ}"], folder=self.tools)
        home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        with tarfile.open(next(home.glob(f"registry/cache/*/honggfuzz-{HONGGFUZZ}.crate"))) as crate:
            crate.extractall(emptied(self.tools / "honggfuzz"))
        driver = tree / "libhfnetdriver" / "netdriver.c"
        for old, new in DRIVER_EDITS:
            driver.write_text(driver.read_text().replace(old, new))
        libraries = [tree / f"lib{it}" / f"lib{it}.a" for it in ("hfuzz", "hfcommon", "hfnetdriver")]
        run(["make", "CC=clang", f"-j{os.cpu_count()}", "honggfuzz", *libraries], folder=tree)
        (tree / "built").touch()
        return tree

    def main_of(self, peer: str) -> str:
        """What must be linked to a harness, for the peer to run it."""
        if peer == "afl++":
            return str(self.compiled("afl_main", compiler=COMPILERS[peer]))
        if peer == "libfuzzer":
            return "-fsanitize=fuzzer"
        return f"-Wl,--whole-archive {self.honggfuzz()}/libhfuzz/libhfuzz.a -Wl,--no-whole-archive"

    def variables(self, kind: str, subject: Subject) -> dict[str, str]:
        if kind == "statewalk":
            return {"STATEWALK": str(self.statewalk)}
        compiler = COMPILERS[kind] if kind == "ruler" else f"{COMPILERS.get(kind, kind)} {subject.flags}"
        variables = {"STATEWALK": str(NATIVE / "cc"), "BENCH_CC": compiler}
        if kind == "ruler":
            variables["BENCH_OUTER"] = f"{self.statewalk} build --sanitizer none --"
            variables["BENCH_OBJECT"] = str(self.compiled("counters"))
        elif kind in PEERS and not has_harness(kind, subject):
            tree = self.honggfuzz()
            variables["BENCH_PROGRAM"] = subject.program
            variables["BENCH_DRIVER"] = (
                f"{self.main_of(kind)} {self.compiled('patches')} -Wl,--whole-archive"
                f" {tree}/libhfnetdriver/libhfnetdriver.a -Wl,--no-whole-archive"
                f" -Wl,-u,nsIfaceUp {tree}/libhfcommon/libhfcommon.a"
                f" {CRYPT}"
            )
        elif kind not in PEERS:
            variables["BENCH_CC"] += f" -Qunused-arguments {CRYPT}"
            variables["BENCH_OBJECT"] = str(self.compiled("patches"))
        return variables

    def build(self, kind: str, subject: Subject) -> Build:
        """`kind` is statewalk, a key of COMPILERS, or the command of another compiler."""
        label = "".join(it if it.isalnum() else "-" for it in kind)
        cache = self.cache if kind == "statewalk" else self.cache / "compare" / label
        built = Build(cache / "subjects" / subject.recipe)
        if not (built.folder / "options").exists():
            print(f"building {subject.recipe} for {kind}", flush=True)
            for shared in ("downloads", "apt"):
                (self.cache / shared).mkdir(exist_ok=True)
                if not (cache / shared).exists():
                    cache.mkdir(exist_ok=True)
                    (cache / shared).symlink_to(self.cache / shared)
            variables = {**self.variables(kind, subject), "STATEWALK_CACHE": str(cache)}
            run([REPOSITORY / "tests/subjects/build", subject.recipe], variables)
        if has_harness(kind, subject) and not (built.folder / "harness").exists():
            words = f"{COMPILERS[kind]} -O2 -I include {NATIVE}/openssl.c {self.main_of(kind)}"
            run([*words.split(), "libssl.a", "libcrypto.a", "-o", "../harness"], folder=built.folder / "source")
        return built


def has_harness(peer: str, subject: Subject) -> bool:
    return bool(subject.client) and peer in ("libfuzzer", "afl++")
