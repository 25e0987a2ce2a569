package goclient_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// help has the part of the engine's OpenAPI document that says which fields each write takes.
type help struct {
	OpenAPI struct {
		Paths map[string]struct {
			Post struct {
				RequestBody struct {
					Content map[string]struct {
						Schema struct{ Properties map[string]struct{} }
					}
				}
			}
		}
	}
}

// forPKIClients is the fields that sign takes only for the sake of programs that were written for OpenBao's built-in PKI.
var forPKIClients = []string{
	"alt_names", "common_name", "exclude_cn_from_sans", "format", "other_sans", "remove_roots_from_chain", "uri_sans",
}

func TestTheClientsRequestsHaveExactlyTheEnginesFields(t *testing.T) {
	t.Parallel()
	site := stacktest.EmptySite(t, stacktest.SharedHost(t))
	response, err := site.Operator.Read(t.Context(), "", [2]string{"help", "1"})
	require.NoError(t, err)
	described, err := stack.Decode[help](response)
	require.NoError(t, err)

	for template, request := range map[string]any{
		"/config":                             api.SiteRequest{},
		"/pools/{pool}":                       api.PoolRequest{},
		"/tenants/{tenant}":                   api.TenantRequest{},
		"/tenants/{tenant}/zones/{zone}":      api.ZoneRequest{},
		"/tenants/{tenant}/roles/{role}":      api.RoleRequest{},
		"/tenants/{tenant}/peers/{peer}":      api.PeerRequest{},
		"/tenants/{tenant}/keys/{key}":        api.KeyRequest{},
		"/tenants/{tenant}/keys/{key}/rotate": api.RotateRequest{},
		"/self/creds":                         api.CredsRequest{},
		"/self/acme-eab":                      api.ACMEBindingRequest{},
		"/sign":                               api.SignRequest{},
		"/revoke":                             api.RevokeRequest{},
		"/intermediate/generate/internal":     api.GenerateRequest{},
		"/config/ca":                          api.ImportRequest{},
	} {
		engine := described.OpenAPI.Paths[template].Post.RequestBody.Content["application/json"].Schema.Properties
		if template == "/sign" {
			maps.DeleteFunc(engine, func(field string, _ struct{}) bool { return slices.Contains(forPKIClients, field) })
		}
		if template == "/intermediate/generate/internal" || template == "/config/ca" {
			delete(engine, "usage") // CA.For sends it.
		}
		client := jsonFields(reflect.TypeOf(request))
		assert.Equal(t, slices.Sorted(maps.Keys(engine)), slices.Sorted(maps.Keys(client)), "%s and %T", template, request)
	}
}
