{{- if .Values.dns.enabled }}
{{- $dns := .Values.dns }}
{{- $component := list . "dns" }}
{{- $name := include "tenantzone.name" $component }}
{{- $store := empty $dns.etcd.endpoints | ternary "volume" "etcd" }}
{{- $secrets := dict "login" $dns.login.appRoleSecret "http-tls" $dns.httpAPI.tlsSecret }}
{{- $secrets = merge $secrets (dict "etcd-tls" $dns.etcd.tlsSecret "etcd-password" $dns.etcd.passwordSecret) }}

{{- /* A new, empty server could otherwise fill etcd before the one that has the records does. */}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $moves := ne $store (dig "metadata" "annotations" "tenantzone/store" $store .) }}
{{- if and $moves (gt (max .spec.replicas $dns.replicas) 1) }}
{{- fail "only a single server can move to or from etcd: change dns.etcd.endpoints and dns.replicas in separate upgrades" }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
data: {{- include "tenantzone.dnsFiles" . | nindent 2 }}
---
# A StatefulSet also for one server: it never runs two pods on one volume, and the engine knows a server by its host name.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
  annotations:
    tenantzone/store: {{ $store }}
spec:
  replicas: {{ $dns.replicas }}
  serviceName: {{ $name }}-pods
  # In order, a server that is not ready would keep the others from starting, and would block the upgrade that mends it.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {{- include "tenantzone.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenantzone.labels" $component | nindent 8 }}
      annotations:
        # A change of the files restarts the servers, one at a time.
        tenantzone/files: {{ include "tenantzone.dnsFiles" . | sha256sum | quote }}
        {{- with $dns.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "tenantzone.pod" $component | nindent 6 }}
      serviceAccountName: {{ $name }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tenantzone.selector" $component | nindent 14 }}
      containers:
        - name: coredns
          {{- include "tenantzone.container" (list . "coredns") | nindent 10 }}
          args: [-conf, /etc/coredns/Corefile]
          resources: {{ toJson $dns.resources }}
          ports:
            - {name: dns-udp, containerPort: 1053, protocol: UDP}
            - {name: dns-tcp, containerPort: 1053, protocol: TCP}
            - {name: health, containerPort: 8080, protocol: TCP}
            - {name: ready, containerPort: 8181, protocol: TCP}
            - {name: metrics, containerPort: 9153, protocol: TCP}
            {{- if $dns.httpAPI.tlsSecret }}
            - {name: https, containerPort: 8443, protocol: TCP}
            {{- end }}
          # No probe depends on OpenBao or etcd, since a server answers from its volume while they are away.
          startupProbe:
            httpGet: {path: /health, port: health}
            periodSeconds: 2
            failureThreshold: 300 # A large store takes time to load.
          livenessProbe:
            httpGet: {path: /health, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: ready}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/tenantzone}
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            {{- range $volume, $secret := $secrets }}
            {{- if or $secret (eq $volume "login") }}
            - {name: {{ $volume }}, mountPath: /run/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- range $dns.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if not $dns.login.appRoleSecret }}
        # With an audience of its own, this token opens nothing in Kubernetes.
        - name: login
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: {{ toJson $dns.login.audience }}, expirationSeconds: 3600}
        {{- end }}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        {{- end }}
        {{- range $dns.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $dns.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $dns.storage.size }}}
{{- if gt (int $dns.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tenantzone.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
