# shellcheck shell=bash
# Without CVE-2023-30362. Debian 12 has no patch for it, so the PDU gets room here for the zero that
# coap_send_internal puts after its payload.
twin_of libcoap-proxy

prepare() {
    local room='coap_pdu_resize(pdu, pdu->used_size + 1)'
    sed -i "/^coap_send_internal/,/^}/ s/pdu->used_size + 1 <= pdu->max_size/& \\&\\& $room/" src/net.c
    grep -qF "$room" src/net.c || fail "coap_send_internal is not as in 4.3.1"
}
