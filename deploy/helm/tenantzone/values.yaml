# The guide is docs/guides/kubernetes.md. Every Secret that is named here must be in the release's namespace.

image:
  # Required: the registry that has tenantzone/coredns and tenantzone/tenantctl, such as registry.example.net:5000.
  registry: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

openbao:
  # Required: OpenBao's URL, or those of a cluster's nodes. The console uses the first.
  addresses: []
  # Where the engine is mounted.
  mount: tenant-pki
  # OpenBao's namespace, not that of Kubernetes.
  namespace: ""
  # The certificates to trust, in PEM. The default is the image's public roots.
  caCert: ""
  # Allows http:// addresses, for a network that is encrypted in another way.
  allowPlainHTTP: false

dns:
  enabled: true
  # More than one needs etcd.
  replicas: 1
  pools: [default]

  login:
    # The role and the path of OpenBao's kubernetes method, and the audience that the role expects.
    role: tenantzone-dns
    mount: kubernetes
    audience: openbao
    # For an OpenBao that cannot reach the cluster's API: a Secret with role-id and secret-id, which is then used instead.
    appRoleSecret: ""
    appRoleMount: approle

  etcd:
    endpoints: []
    prefix: /tenantzone
    # The certificates to trust, in PEM.
    caCert: ""
    # A Secret with a client's tls.crt and tls.key.
    tlsSecret: ""
    # A user, and a Secret with its password under the key password.
    user: ""
    passwordSecret: ""

  # Each server's volume. Kubernetes refuses a change of these after the install.
  storage:
    size: 2Gi
    # The default is the cluster's.
    className: ""

  service:
    # LoadBalancer or NodePort opens the server to clients outside the cluster.
    type: ClusterIP
    # Local keeps the clients' addresses. With Cluster, every client seems to be a node.
    externalTrafficPolicy: Local
    # A fixed address inside the cluster.
    clusterIP: ""
    annotations: {}
    loadBalancerSourceRanges: []

  httpAPI:
    # A Secret with tls.crt and tls.key. It turns on the HTTP API, at port 443 of the Service.
    tlsSecret: ""

  # More lines for the tenantzone block of the Corefile, each as a list of words: [[rate_limit, 20], [cookies]].
  extraProperties: []
  extraVolumes: []
  extraVolumeMounts: []

  # Memory grows with the records, so no limit suits every site.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

console:
  enabled: false
  # Required for the console: the address that browsers use, and a Secret with its tls.crt and tls.key.
  url: ""
  tlsSecret: ""
  # The ways to log in, each as METHOD or METHOD=PATH.
  logins: [userpass, ldap, oidc, token]
  oidcRole: ""
  # The resolver that the overview asks, as HOST[:PORT] or none. The default is the cluster's.
  resolver: ""

  service:
    type: ClusterIP
    externalTrafficPolicy: Local
    clusterIP: ""
    annotations: {}
    loadBalancerSourceRanges: []

  resources:
    requests: {cpu: 50m, memory: 64Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
