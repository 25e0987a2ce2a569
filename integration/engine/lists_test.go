package engine

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// numbered returns count entries, each a format with its number filled in.
func numbered(count int, format string) []string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf(format, i)
	}
	return entries
}

// limitedList is a list field with the most entries that the API reference allows.
type limitedList struct {
	field  string
	limit  int
	format string
}

const identityFormat = "%08d-0000-4000-8000-000000000000"

var (
	identityLists = []limitedList{{"entity_ids", 1000, identityFormat}, {"group_ids", 1000, identityFormat}}
	scopeLists    = []limitedList{{"names", 100, "host%d"}, {"types", 100, "TYPE10%02d"}}
)

// hostStringLimit is the default of OpenBao's max_request_json_strings, which counts a request's field names too. The
// host refuses a longer request before the engine sees it. Vault has no such limit.
const hostStringLimit = 1000

func TestEveryListTakesItsStatedLimitAndNoMore(t *testing.T) {
	t.Parallel()
	s, _ := signingSite(t)
	pool := fields{"nameservers": "ns.example.org", "addresses": "192.0.2.1"}
	for _, name := range numbered(17, "p%d") {
		write(t, s.Operator, "pools/"+name, pool)
	}
	for path, lists := range map[string][]limitedList{
		"pools/wide": {{"nameservers", 32, "ns%d.example.org"}, {"addresses", 32, "192.0.2.%d"},
			{"match_clients", 256, "fd00:%x::/32"}},
		"tenants/wide": append([]limitedList{
			{"networks", 64, "172.16.%d.0/24"}, {"pools", 16, "p%d"}, {"allowed_zones", 64, "z%d.example.org"},
			{"allow_update_from", 256, "fd00:%x::/32"},
		}, identityLists...),
		"tenants/tdemo/roles/wide": append(scopeLists, identityLists...),
		"tenants/tdemo/keys/wide":  scopeLists,
		"tenants/tdemo/creds":      scopeLists,
	} {
		asText := fields{}
		for _, list := range lists {
			asText[list.field] = strings.Join(numbered(list.limit, list.format), ",")
		}
		all := write(t, s.Operator, path, asText)

		for _, list := range lists {
			require.Len(t, all.Strings(list.field), list.limit, "%s of %s", list.field, path)
			body := maps.Clone(asText)
			body[list.field] = strings.Join(numbered(list.limit+1, list.format), ",")
			refused(t, s.Operator, path, body, fmt.Sprintf("use at most %d", list.limit))

			body[list.field] = numbered(list.limit, list.format)
			asArray, err := s.Operator.Write(t.Context(), path, body)
			if err != nil && list.limit >= hostStringLimit {
				require.ErrorContains(t, err, "exceeded maximum number of strings")
				t.Logf("the host itself refuses %s of %s as an array", list.field, path)
				require.Equal(t, http.StatusBadRequest, stack.Status(err))
				continue
			}
			require.NoError(t, err)
			require.Equal(t, all.Strings(list.field), asArray.Strings(list.field))
		}
	}
}

func TestPairsAndACertificatesNamesTakeTheirStatedLimits(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	asObject := map[string]string{}
	for _, key := range numbered(64, "%0128d") {
		asObject[key] = strings.Repeat("v", 512)
	}
	for _, pairs := range []any{asObject, numbered(64, "key%d=value")} {
		require.Len(t, write(t, s.Operator, "tenants/tdemo", fields{"metadata": pairs}).Data["metadata"], 64)
		require.Len(t, write(t, s.Operator, "pools/default", fields{"attributes": pairs}).Data["attributes"], 64)
	}
	for field, format := range map[string]string{"labels": "host%d", "alt_names": "host%d." + zone} {
		names := numbered(100, format)
		for _, form := range []any{names, strings.Join(names, ",")} {
			require.Len(t, sign(t, tenant, fields{"csr": newCSR(t), field: form}).Names, 100)
		}
	}
}
