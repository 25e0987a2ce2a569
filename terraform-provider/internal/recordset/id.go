package recordset

import (
	"fmt"
	"strings"
)

// id is what import takes: [TENANT:]NAME/TYPE[@POOL].
type id struct{ tenant, name, rrtype, pool string }

// parseID cuts at the last slash, since the name of a classless reverse zone may hold one too.
func parseID(text string) (id, error) {
	var parsed id
	rest := strings.TrimSpace(text)
	if tenant, after, found := strings.Cut(rest, ":"); found {
		parsed.tenant, rest = tenant, after
	}
	if slash := strings.LastIndex(rest, "/"); slash >= 0 {
		parsed.name = rest[:slash]
		parsed.rrtype, parsed.pool, _ = strings.Cut(rest[slash+1:], "@")
	}
	if parsed.name == "" || parsed.rrtype == "" {
		return id{}, fmt.Errorf("%q is not the ID of a record set: write NAME/TYPE, such as api/A, or in full TENANT:NAME/TYPE@POOL", text)
	}
	return parsed, nil
}

func (i id) String() string { return fmt.Sprintf("%s:%s/%s@%s", i.tenant, i.name, i.rrtype, i.pool) }
