{{- if .Values.dns.enabled }}
{{- $component := list . "dns" }}
# UDP and TCP share one Service, because a client that gets a truncated answer asks the same address again.
{{ include "tenantzone.service" $component }}
  ports:
    - {name: dns-udp, port: 53, targetPort: dns-udp, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
    {{- if .Values.dns.httpAPI.tlsSecret }}
    - {name: https, port: 443, targetPort: https, protocol: TCP}
    {{- end }}
---
# This one names each pod, and keeps the metrics inside the cluster. A server that is not ready has the metrics that say why.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tenantzone.name" $component }}-pods
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tenantzone.selector" $component | nindent 4 }}
  ports:
    - {name: metrics, port: 9153, targetPort: metrics, protocol: TCP}
{{- end }}
