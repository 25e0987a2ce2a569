package operator

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/api"
)

func fieldsOf[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// The tests in integration/goclient hold the types of api to the engine's fields.
func TestEachResourceHasEveryFieldOfTheEngine(t *testing.T) {
	for noun, c := range map[string]struct {
		schema                   schema.Schema
		request, answer, leftOut []string
	}{
		// Only a workload is told roles and view.
		"tenant": {tenantSchema(), fieldsOf[api.TenantRequest](), fieldsOf[api.Tenant](), []string{"roles", "view"}},
		"role":   {roleSchema(), fieldsOf[api.RoleRequest](), fieldsOf[api.Role](), nil},
		"pool":   {poolSchema(), fieldsOf[api.PoolRequest](), fieldsOf[api.Pool](), nil},
		// These are the secret, its rotation, and the configurations that are written around it.
		"peer": {peerSchema(), fieldsOf[api.PeerRequest](), fieldsOf[api.Peer](), []string{
			"secret", "previous_expires_at", "key_file", "bind_config", "bind_options", "knot_config",
		}},
	} {
		for _, name := range slices.Concat(c.request, c.answer) {
			attribute, found := c.schema.Attributes[name]
			assert.Equal(t, !slices.Contains(c.leftOut, name), found, "whether tenantzone_%s has %s", noun, name)
			if found && slices.Contains(c.request, name) {
				assert.True(t, attribute.IsOptional() || attribute.IsRequired(), "%s of tenantzone_%s cannot be set", name, noun)
			}
		}
	}
}
