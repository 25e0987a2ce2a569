{{/* Most of these take a list of the top context and a component, which is dns or console. */}}

{{/* A StatefulSet's name must leave room for the suffix of its pods' labels. Cutting a name short could join two releases. */}}
{{- define "tenantzone.name" -}}
{{- $release := (first .).Release.Name -}}
{{- if gt (len $release) 44 -}}
{{- fail "the release's name is too long for the names of its pods: use at most 44 characters" -}}
{{- end -}}
{{ $release }}-{{ last . }}
{{- end }}

{{/* These never change, as selectors and the labels of a volume's template must not. */}}
{{- define "tenantzone.selector" -}}
app.kubernetes.io/name: tenantzone
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tenantzone.labels" -}}
{{ include "tenantzone.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/*
Certificates for a ConfigMap, from a list of a value's name and its text. Far more people may read a ConfigMap than a Secret, and
a CA's file, such as that of site init --new-root, can hold its key too.
*/}}
{{- define "tenantzone.certificates" -}}
{{- if contains "PRIVATE KEY-----" (last .) -}}
{{- fail (printf "%s holds a private key, which would be stored in a ConfigMap: give only the certificates" (first .)) -}}
{{- end -}}
{{ toJson (last .) }}
{{- end }}

{{/* What every pod has. */}}
{{- define "tenantzone.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each start would open the files with the TSIG secrets to the group again.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (get $values (last .)) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. The list's second item is the image's name. */}}
{{- define "tenantzone.container" -}}
{{- $image := (first .).Values.image -}}
{{- $tag := $image.tag | default (first .).Chart.AppVersion -}}
image: {{ printf "%s/tenantzone/%s:%s" (trimSuffix "/" $image.registry) (last .) $tag | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
lifecycle:
  # Requests still arrive until every node has heard that the pod is going.
  preStop:
    sleep: {seconds: 5}
{{- end }}

{{/* A Service, up to its ports. */}}
{{- define "tenantzone.service" -}}
{{- $service := (get (first .).Values (last .)).service -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tenantzone.name" . }}
  labels: {{- include "tenantzone.labels" . | nindent 4 }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type }}
  {{- with $service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{- include "tenantzone.selector" . | nindent 4 }}
{{- end }}
