package engine

import (
	"regexp"
	"strings"
)

// tenantMends are for the engine's refusals of a caller whose tenant it cannot tell. The engine's own mend is another
// path of its API, and here it is a flag.
var tenantMends = []struct {
	cause *regexp.Regexp
	mend  string
}{
	{
		regexp.MustCompile(`^this token has no entity, so it belongs to no tenant`),
		"as the operator, name one with --tenant; otherwise log in through an auth method",
	},
	{
		regexp.MustCompile(`^entity \S+ belongs to no tenant`),
		"as the operator, name one with --tenant; otherwise ask the operator to add the entity to a tenant's entity_ids",
	},
	{regexp.MustCompile(`^entity \S+ belongs to \d+ tenants \([^)]*\)`), "name one with --tenant"},
}

// withTenantFlag puts --tenant into the mend of a refusal that is about the choice of a tenant.
func (c *Client) withTenantFlag(message string) string {
	for _, known := range tenantMends {
		if cause := known.cause.FindString(message); cause != "" {
			return cause + ": " + known.mend
		}
	}
	if missing := "there is no tenant " + c.settings.Tenant + ":"; strings.HasPrefix(message, missing) {
		return missing + " check --tenant, or onboard the tenant first"
	}
	return message
}
