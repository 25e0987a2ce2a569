# The DNS server, for the engine mounted at tenant-pki. The feed holds TSIG secrets.
# To keep a server to one pool, put the pool's name in place of the +.
path "tenant-pki/dns/feed/+" {
  capabilities = ["read"]
}
