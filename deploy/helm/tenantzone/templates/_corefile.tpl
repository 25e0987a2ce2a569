{{/*
A line of the Corefile, from a list of a property's name and its arguments. Quotes keep spaces and # as text. They do not
do that for braces, which would open a block or bring in a variable, so those are refused.
*/}}
{{- define "tenantzone.property" -}}
{{- $name := toString (first .) -}}
{{- if or (not (regexMatch "^[a-z_]+$" $name)) (eq $name "import") -}}
{{- fail (printf "dns.extraProperties: %q is not the name of a property: write each line as a list, such as [rate_limit, 20]" $name) -}}
{{- end -}}
{{ $name }}
{{- range rest . -}}
{{- /* Helm reads a number as a float, and would print a million as 1e+06. */ -}}
{{- $word := kindIs "string" . | ternary . (toJson .) -}}
{{- if not (regexMatch `^[^"\\{}\p{Cc}]+$` $word) -}}
{{- fail (printf "%q cannot follow %s in the Corefile: give text with no quote, backslash, brace or line break" $word $name) -}}
{{- end }} "{{ $word }}"
{{- end -}}
{{- end }}

{{- define "tenantzone.corefile" -}}
{{- $openbao := .Values.openbao -}}
{{- $dns := .Values.dns -}}
.:1053 {
    errors
    health :8080
    ready :8181 {
        monitor continuously
    }
    prometheus :9153
    tenantzone {
        data_dir /var/lib/tenantzone
        {{ include "tenantzone.property" (prepend $dns.pools "pools") }}
        {{ include "tenantzone.property" (prepend $openbao.addresses "openbao") }}
        {{ include "tenantzone.property" (list "mount" $openbao.mount) }}
        {{- with $openbao.namespace }}
        {{ include "tenantzone.property" (list "namespace" .) }}
        {{- end }}
        {{- if $openbao.caCert }}
        ca_cert /etc/coredns/openbao-ca.pem
        {{- end }}
        {{- if $openbao.allowPlainHTTP }}
        allow_plain_http
        {{- end }}
        {{- if $dns.login.appRoleSecret }}
        {{ include "tenantzone.property" (list "approle" "/run/login/role-id" "/run/login/secret-id" $dns.login.appRoleMount) }}
        {{- else }}
        {{ include "tenantzone.property" (list "kubernetes" $dns.login.role "/run/login/token" $dns.login.mount) }}
        {{- end }}
        {{- if $dns.etcd.endpoints }}
        {{ include "tenantzone.property" (prepend $dns.etcd.endpoints "etcd") }}
        {{ include "tenantzone.property" (list "etcd_prefix" $dns.etcd.prefix) }}
        {{- end }}
        {{- if $dns.etcd.caCert }}
        etcd_ca_cert /etc/coredns/etcd-ca.pem
        {{- end }}
        {{- if $dns.etcd.tlsSecret }}
        etcd_cert /run/etcd-tls/tls.crt /run/etcd-tls/tls.key
        {{- end }}
        {{- with $dns.etcd.user }}
        {{ include "tenantzone.property" (list "etcd_user" . "/run/etcd-password/password") }}
        {{- end }}
        {{- if $dns.httpAPI.tlsSecret }}
        http :8443
        http_tls /run/http-tls/tls.crt /run/http-tls/tls.key
        {{- end }}
        {{- range $dns.extraProperties }}
        {{ include "tenantzone.property" . }}
        {{- end }}
    }
}
{{ end }}

{{/* The files in /etc/coredns. */}}
{{- define "tenantzone.dnsFiles" -}}
Corefile: | {{- include "tenantzone.corefile" . | trim | nindent 2 }}
{{- with .Values.openbao.caCert }}
openbao-ca.pem: {{ include "tenantzone.certificates" (list "openbao.caCert" .) }}
{{- end }}
{{- with .Values.dns.etcd.caCert }}
etcd-ca.pem: {{ include "tenantzone.certificates" (list "dns.etcd.caCert" .) }}
{{- end }}
{{- end }}
