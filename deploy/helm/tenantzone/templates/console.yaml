{{- if .Values.console.enabled }}
{{- $console := .Values.console }}
{{- $openbao := .Values.openbao }}
{{- $component := list . "console" }}
{{- $name := include "tenantzone.name" $component }}
{{- with $openbao.caCert }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
data:
  openbao-ca.pem: {{ include "tenantzone.certificates" (list "openbao.caCert" .) }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "tenantzone.labels" $component | nindent 4 }}
spec:
  # Logins are kept in memory, so a second pod would not know the first one's visitors.
  replicas: 1
  selector:
    matchLabels: {{- include "tenantzone.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenantzone.labels" $component | nindent 8 }}
      annotations:
        tenantzone/files: {{ sha256sum $openbao.caCert | quote }}
        {{- with $console.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    # The console has only its visitors' rights, so it gets no token.
    spec:
      {{- include "tenantzone.pod" $component | nindent 6 }}
      containers:
        - name: console
          {{- include "tenantzone.container" (list . "tenantctl") | nindent 10 }}
          args:
            - console
            - --listen=:8443
            - --tls-cert=/run/tls/tls.crt
            - --tls-key=/run/tls/tls.key
            - {{ print "--url=" $console.url | quote }}
            - {{ print "--login=" (join "," $console.logins) | quote }}
            - {{ print "--addr=" (first $openbao.addresses) | quote }}
            - {{ print "--mount=" $openbao.mount | quote }}
            {{- if $openbao.caCert }}
            - --ca-cert=/etc/openbao/openbao-ca.pem
            {{- end }}
            {{- range $flag, $value := dict "namespace" $openbao.namespace "oidc-role" $console.oidcRole "resolver" $console.resolver }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
          resources: {{ toJson $console.resources }}
          ports:
            - {name: https, containerPort: 8443, protocol: TCP}
          # The login page needs no OpenBao, and is served only under the console's own name.
          {{- range list "livenessProbe" "readinessProbe" }}
          {{ . }}:
            httpGet:
              scheme: HTTPS
              path: /login
              port: https
              httpHeaders:
                - {name: Host, value: {{ (urlParse $console.url).host | quote }}}
            timeoutSeconds: 5
          {{- end }}
          volumeMounts:
            - {name: tls, mountPath: /run/tls, readOnly: true}
            {{- if $openbao.caCert }}
            - {name: ca, mountPath: /etc/openbao, readOnly: true}
            {{- end }}
      volumes:
        - name: tls
          secret: {secretName: {{ quote $console.tlsSecret }}}
        {{- if $openbao.caCert }}
        - name: ca
          configMap: {name: {{ $name }}}
        {{- end }}
---
{{ include "tenantzone.service" $component }}
  ports:
    - {name: https, port: 443, targetPort: https, protocol: TCP}
{{- end }}
