package certificate

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

const (
	statusMissing = "missing"
	// importedTTL stands for a ttl that nobody knows. It is not null, since a plan may keep only a value that is there.
	importedTTL = ""
)

type model struct {
	Tenant types.String `tfsdk:"tenant"`
	CSR    types.String `tfsdk:"csr"`
	Usage  types.String `tfsdk:"usage"`
	Labels types.List   `tfsdk:"labels"`
	Zone   types.String `tfsdk:"zone"`
	IPSANs types.Set    `tfsdk:"ip_sans"`
	TTL    types.String `tfsdk:"ttl"`
	Holder types.String `tfsdk:"holder"`
	issued
}

// issued is what comes with each new certificate.
type issued struct {
	Certificate  types.String `tfsdk:"certificate"`
	CAChain      types.String `tfsdk:"ca_chain"`
	FullChain    types.String `tfsdk:"full_chain"`
	SerialNumber types.String `tfsdk:"serial_number"`
	KeyDigest    types.String `tfsdk:"public_key_sha256"`
	Names        types.List   `tfsdk:"names"`
	URISANs      types.List   `tfsdk:"uri_sans"`
	NotBefore    types.String `tfsdk:"not_before"`
	Expiration   types.String `tfsdk:"expiration"`
	RenewAt      types.String `tfsdk:"renew_at"`
	Status       types.String `tfsdk:"status"`
	Earlier      types.List   `tfsdk:"earlier_serial_numbers"`
}

func notYetIssued() issued {
	text, list := types.StringUnknown(), types.ListUnknown(types.StringType)
	return issued{
		Certificate: text, CAChain: text, FullChain: text, SerialNumber: text, KeyDigest: text, Names: list, URISANs: list,
		NotBefore: text, Expiration: text, RenewAt: text, Status: text, Earlier: list,
	}
}

func issuedOf(cert api.Certificate, earlier []string) (issued, error) {
	parsed, err := pemtext.Certificates(cert.Certificate)
	if err != nil {
		return issued{}, fmt.Errorf("the engine's answer: %w", err)
	}
	leaf, chain := pemFile(cert.Certificate), pemFile(cert.CAChain...)
	return issued{
		Certificate:  types.StringValue(leaf),
		CAChain:      types.StringValue(chain),
		FullChain:    types.StringValue(leaf + chain),
		SerialNumber: types.StringValue(cert.SerialNumber),
		KeyDigest:    types.StringValue(keyDigest(parsed[0].RawSubjectPublicKeyInfo)),
		Names:        listOf(cert.Names),
		URISANs:      listOf(cert.URISANs),
		NotBefore:    timeText(cert.NotBefore),
		Expiration:   timeText(cert.Expiration),
		RenewAt:      timeText(cert.RenewAt),
		Status:       types.StringValue(string(cert.State)),
		Earlier:      listOf(earlier),
	}, nil
}

// serials returns every certificate that the resource holds, the present one last.
func (i issued) serials() []string {
	return append(spelled.Verbatim.Texts(i.Earlier), i.SerialNumber.ValueString())
}

// adopt fills in the arguments that would have asked for an imported certificate.
func (m *model) adopt(cert api.Certificate, tenant api.Tenant) error {
	m.Usage, m.IPSANs, m.TTL = types.StringValue(string(cert.Usage)), spelled.SetOf(cert.IPSANs), types.StringValue(importedTTL)
	if len(cert.URISANs) > 0 {
		m.Zone, m.Labels = types.StringValue(tenant.Zone), listOf([]string{path.Base(cert.URISANs[0])})
		return nil
	}
	for _, zone := range slices.Concat([]string{tenant.Zone}, tenant.FurtherZones) {
		if labels, inside := labelsIn(zone, cert.Names); inside {
			m.Zone, m.Labels = types.StringValue(zone), listOf(labels)
			return nil
		}
	}
	return errors.New("its names are not all in one of the tenant's zones: declare a new certificate for each zone")
}

func labelsIn(zone string, names []string) (labels []string, inside bool) {
	for _, name := range names {
		label, below := strings.CutSuffix(name, "."+zone)
		if name == zone {
			label = apex
		} else if !below {
			return nil, false
		}
		labels = append(labels, label)
	}
	return labels, true
}

// fullNames returns the names that labels stand for in a zone, sorted.
func fullNames(labels types.List, zone types.String) []string {
	names := labelRule.Texts(labels)
	for i, label := range names {
		names[i] = strings.TrimPrefix(label+"."+spelled.HostName.Text(zone), apex+".")
	}
	slices.Sort(names)
	return names
}

// pemFile joins blocks, and ends each with a newline.
func pemFile(blocks ...string) string {
	var file strings.Builder
	for _, block := range blocks {
		file.WriteString(strings.TrimSpace(block) + "\n")
	}
	return file.String()
}

func listOf(texts []string) types.List {
	return spelled.Verbatim.List(types.ListNull(types.StringType), texts)
}

func timeText(at api.UnixTime) types.String { return types.StringValue(at.Time().Format(time.RFC3339)) }

// timeOf returns the zero time for a damaged state, which makes the certificate due.
func timeOf(text types.String) time.Time {
	at, _ := time.Parse(time.RFC3339, text.ValueString())
	return at
}
