package airflow_test

import (
	"net/http"
	"net/http/httptest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/moto"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func aClusterAtRoute53(w *world) {
	const (
		hosted       = "aws." + zone
		keyID        = "the-connections-key-id"
		secretKey    = "the-connections-secret-key"
		sessionToken = "the-connections-session-token"
	)
	account := moto.NewAccount(w.t)
	zoneID := account.CreateZone(w.t, hosted+".", false)
	// moto takes any credentials.
	endpoint := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		assert.Contains(w.t, request.Header.Get("Authorization"), "Credential="+keyID+"/")
		assert.Equal(w.t, sessionToken, request.Header.Get("X-Amz-Security-Token"))
		account.ServeHTTP(response, request)
	}))
	defer endpoint.Close()
	w.secrets = append(w.secrets, secretKey, sessionToken)
	extra := stack.Fields{"endpoint_url": endpoint.URL, "aws_session_token": sessionToken}
	w.airflow.connect(w.t, "tenantzone_dns", connection{login: keyID, password: secretKey, extra: extra})
	w.connect(stack.Fields{"provider": "route53", "zone": hosted})
	w.configure("tenants/tdemo", stack.Fields{"allow_subdomains": true, "allow_wildcards": true})

	w.run(openShiftDAG, cluster, map[string]string{"prepare": "success"})
	sets, err := account.Sets(zoneID)
	require.NoError(w.t, err)
	addresses := map[string]string{}
	for _, set := range sets {
		if set.Type == "A" {
			addresses[set.Name] = set.Values[0].Value
		}
	}
	const domain = "ocp4." + hosted
	require.Equal(w.t, map[string]string{
		"api." + domain + ".":       "10.20.129.5",
		"api-int." + domain + ".":   "10.20.129.5",
		`\052.apps.` + domain + ".": "10.20.129.6",
	}, addresses)
	w.answers("api.ocp4.aws", "A")
	w.serves("openshift/ocp4/api", "api."+domain)
	w.serves("openshift/ocp4/apps", "*.apps."+domain)
}
