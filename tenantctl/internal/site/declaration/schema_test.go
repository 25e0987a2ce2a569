package declaration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/api"
)

// A field that api's types lacked, or had with another type, would be planned and then silently not be sent.
func TestEachFieldOfTheFileIsAFieldInTheAPI(t *testing.T) {
	requireFieldsIn[api.Site, api.SiteRequest](t, configSchema)
	requireFieldsIn[api.Pool, api.PoolRequest](t, poolSchema)
	requireFieldsIn[api.Peer, api.PeerRequest](t, poolSchema.lists["peers"])
	requireFieldsIn[api.Tenant, api.TenantRequest](t, tenantSchema)
	requireFieldsIn[api.Peer, api.PeerRequest](t, tenantSchema.lists["peers"])
	requireFieldsIn[api.Role, api.RoleRequest](t, tenantSchema.lists["roles"])
	requireFieldsIn[api.Zone, api.ZoneRequest](t, tenantSchema.lists["zones"])
}

func requireFieldsIn[T, Request any](t *testing.T, s *schema) {
	for field, parse := range s.fields {
		if field == AppRole {
			continue
		}
		encoded, err := json.Marshal(Fields{field: sampleValue(t, field, parse)})
		require.NoError(t, err)
		require.NoError(t, decodeStrictly[T](string(encoded)), s.noun)
		require.NoError(t, decodeStrictly[Request](string(encoded)), s.noun)
	}
}

func decodeStrictly[T any](text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(new(T))
}

func sampleValue(t *testing.T, field string, parse parser) Value {
	for _, sample := range []string{"16", "true", "a.example", "10.0.0.1", `""`, "[]", "[a]", "[10.0.0.1]", "{a: b}"} {
		var document yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(sample), &document))
		value, err := parse(&reader{}, document.Content[0])
		if err == nil {
			return value
		}
	}
	t.Fatalf("no sample fits %s: add one", field)
	return ""
}
