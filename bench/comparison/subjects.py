"""What each fuzzer must be told of each subject. The recipes are in tests/subjects."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    recipe: str
    # The name of the executable that its build links.
    program: str = ""
    # The TCP port that the other fuzzers use, or 0 if it has none.
    port: int = 0
    # Its protocol, as AFLNet calls it.
    protocol: str = ""
    # The options with which the ruler counts its main states.
    states: tuple[str, ...] = ()
    # The compiler's flags, arguments and configuration that an expert would add for the other fuzzers.
    # Where coverage is compared, statewalk gets the last two as well.
    flags: str = ""
    arguments: tuple[str, ...] = ()
    configuration: str = ""
    # Over TCP, each of its messages has a length of two bytes before it.
    is_framed: bool = False
    # It serves each client in a child, whose counters libFuzzer cannot see.
    forks: bool = False
    # It is OpenSSL's s_server, with this client, and libFuzzer and AFL++ get a harness for it.
    client: str = ""
    client_input: str = "GET / HTTP/1.0\n\n"
    # The files that it loads after start-up, within its source.
    modules: str = ""
    # The recipe for `--vary`, if another one builds more of what a setting may turn on.
    fuller_recipe: str = ""


def only(variables: str) -> tuple[str, ...]:
    return ("--only-variable", variables)


S_CLIENT = "openssl s_client -connect 127.0.0.1:4433 -tls1_2 -cipher DEFAULT@SECLEVEL=0"
NO_DELAYS = "DelayEngine off\nMaxLoginAttempts none\n"
# proftpd sleeps for 200 ms after each interrupted call, such as by the end of a session's process.
NO_RETRY_PAUSE = "-DPR_TUNABLE_EINTR_RETRY_INTERVAL=0"
# Only a fuzzer that sets the clock could make it jump.
NO_RESTART = 'server.feature-flags = ("server.clock-jump-restart" => 0)\n'

SUBJECTS = {
    "mosquitto": Subject(
        "mosquitto", "mosquitto", 1883, "MQTT", only("mosquitto_client_state,mosquitto_msg_state")
    ),
    # AFLNet does not know its protocol, and FTP is the nearest: lines.
    "memcached": Subject("memcached", "memcached", 11211, "FTP", only("conn_states")),
    "lighttpd": Subject(
        "lighttpd", "lighttpd", 8080, "HTTP", only("request_state_t,h2state"), configuration=NO_RESTART,
        modules="out/build/*.so", fuller_recipe="lighttpd-modules",
    ),
    # With -d it serves TCP without forking.
    "dnsmasq": Subject(
        "dnsmasq", "dnsmasq", 5353, "DNS", ("--protocol", "dns"), arguments=("-d",), is_framed=True
    ),
    "proftpd": Subject(
        "proftpd", "proftpd", 21, "FTP", ("--protocol", "ftp"), flags=NO_RETRY_PAUSE, configuration=NO_DELAYS, forks=True
    ),
    "openssl": Subject("openssl-1.1.0f", "openssl", 4433, "TLS", only("hand_state"), client=S_CLIENT),
}
