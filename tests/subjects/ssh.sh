# shellcheck shell=bash disable=SC2034,SC2154
# What the recipes for SSH servers share: a user, a key, and OpenSSH's client as the peer.

make_user() {
    need ssh-keygen openssh-client
    rm -f "$out"/user.secret*
    ssh-keygen -q -t ed25519 -N '' -f "$out/user.secret"
    printf '%s\n' root:x:0:0::/root:/bin/sh anna:x:1500:1500::/home/anna:/bin/sh \
        sshd:x:101:65534::/run/sshd:/usr/sbin/nologin >"$out/passwd"
    printf '%s\n' 'root:*:19000:0:99999:7:::' 'anna:*:19000:0:99999:7:::' >"$out/shadow"
}

options() {
    local ssh="ssh -F none -T -p 2222 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    printf '%s\n' --user root --file "/etc/passwd=$out/passwd" --file "/etc/shadow=$out/shadow" \
        --file "/home/anna/.ssh/authorized_keys=$out/user.secret.pub" \
        --file "/run/sshd/.empty=$out/shadow" \
        --peer "$ssh -o KexAlgorithms=curve25519-sha256 -i '$out/user.secret' anna@127.0.0.1 echo hello"
}
