package recordset

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// set returns what the model describes. Its name is the fqdn once that is known. Records that are not known yet are left out.
func (m model) set(owner connection.Owner) (set, error) {
	s := set{zones: owner.Zones(), name: m.FQDN.ValueString() + ".", ttl: uint32(m.TTL.ValueInt64()), ptr: m.PTR.ValueBool()}
	for _, element := range m.Records.Elements() {
		if line, ok := element.(types.String); ok && !line.IsUnknown() {
			s.lines = append(s.lines, line.ValueString())
		}
	}
	var err error
	s.rrtype, err = records.ParseType(m.Type.ValueString())
	if err == nil && m.FQDN.ValueString() == "" {
		s.name, err = fullName(s.zones, m.Name.ValueString())
	}
	return s, err
}

// identify fills in which set the model stands for.
func (m *model) identify(owner connection.Owner, s set) {
	tenant := cmp.Or(m.Tenant.ValueString(), owner.Name)
	pool := m.Pool.ValueString()
	if pool == "" && len(owner.Pools) > 0 {
		pool = owner.Pools[0]
	}
	m.Tenant, m.Pool, m.FQDN = types.StringValue(tenant), types.StringValue(pool), fqdn(s.name)
	m.ID = types.StringValue(id{tenant, s.name, dns.Type(s.rrtype).String(), poolRule.Text(m.Pool)}.String())
}

func fqdn(name string) types.String { return types.StringValue(strings.TrimSuffix(name, ".")) }

func setOf(lines []string) types.Set {
	elements := make([]attr.Value, len(lines))
	for i, line := range lines {
		elements[i] = types.StringValue(line)
	}
	return types.SetValueMust(types.StringType, elements)
}

// notes is what the state holds beside the attributes. Later releases read it, so its fields keep their meaning.
type notes struct {
	// PTRs is the addresses that the resource has given a PTR.
	PTRs []netip.Addr `json:"ptrs,omitempty"`
	// Imported says that ptr is as the import found it, and that no configuration has set it since.
	Imported bool `json:"imported,omitempty"`
}

const notesKey = "notes"

// privateState is the framework's, whose type is not exported.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func loadNotes(ctx context.Context, private privateState, diagnostics *diag.Diagnostics) notes {
	var n notes
	raw, problems := private.GetKey(ctx, notesKey)
	diagnostics.Append(problems...)
	if raw != nil {
		connection.Failed(diagnostics, "Cannot read the record set's state", json.Unmarshal(raw, &n))
	}
	return n
}

func (n notes) save(ctx context.Context, private privateState, diagnostics *diag.Diagnostics) {
	raw, err := json.Marshal(n)
	if !connection.Failed(diagnostics, "Cannot write the record set's state", err) {
		diagnostics.Append(private.SetKey(ctx, notesKey, raw)...)
	}
}

// pointing returns the addresses that are to have a PTR. The set has passed check.
func (s set) pointing() []netip.Addr {
	if !s.ptr {
		return nil
	}
	rrs, _ := s.parse(s.lines, nil)
	return addresses(rrs)
}
