package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/overview"
)

func init() { registerSite(newSiteStatusCommand) }

func newSiteStatusCommand(a *app) *cobra.Command {
	var within time.Duration
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the whole site on one screen",
		Long: `Shows the DNS servers, how far their peers lag, each pool's DNSSEC, the CAs, the
tenants that are suspended or near a limit, and the certificates that are near
their end. It asks only the engine, and changes nothing. --json has longer lists.

It exits with 5 if the servers, a pool's peer, signatures or the CA need a person.
"doctor" then says what to do.`,
		Example: "  tenantctl site status\n  tenantctl site status --within 720h --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if within < 0 {
				return fault.Usage("--within is negative: give a time such as 720h")
			}
			client, err := a.session.Client()
			if err != nil {
				return err
			}
			site, err := overview.Gather(cmd.Context(), client, within)
			if err != nil {
				return err
			}
			err = a.report(siteStatus{Site: site})
			if err == nil && !site.OK {
				return fault.Attention("the site needs attention: run tenantctl doctor")
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&within, "within", 0, "show the certificates that end within this time (default those that are due)")
	return cmd
}

type siteStatus struct {
	outcome
	overview.Site
}

// screenRows is how many rows a section has, so that all fit one screen.
const screenRows = 5

func (s siteStatus) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "site %s: tenants %d, valid certificates %d\n", s.Domain, s.TenantCount, s.CertificateCount)
	ca := "none"
	if s.CA != nil {
		ca = s.CA.Subject + ", until " + s.CA.Expiration.Format(time.DateOnly)
	}
	suspended := strings.Join(s.Suspended[:min(len(s.Suspended), screenRows)], ", ")
	if s.SuspendedCount > screenRows {
		suspended += fmt.Sprintf(" and %d more", s.SuspendedCount-screenRows)
	}
	moreExpiring := andMore(len(s.Expiring))
	if s.MoreExpiring {
		moreExpiring = fmt.Sprintf("and over %d more", len(s.Expiring)-screenRows)
	}
	// A server that reports no health leaves these two sections short, and "none" must not be taken for its word.
	none := "none"
	if !slices.ContainsFunc(s.Servers, func(server overview.Server) bool { return server.ReportsHealth }) {
		none = "none known: no DNS server has reported on this"
	}
	writeSection(&text, "servers", s.serverRows(), "none", andMore(len(s.Servers)))
	writeSection(&text, "peers", s.peerRows(), none, andMore(s.PeerCount))
	writeSection(&text, "dnssec", s.signingRows(), "none", andMore(len(s.DNSSEC)))
	writeSection(&text, "ca", nil, ca, "")
	if s.ClientCA != nil {
		writeSection(&text, "client ca", nil, s.ClientCA.Subject+", until "+s.ClientCA.Expiration.Format(time.DateOnly), "")
	}
	writeSection(&text, "suspended", nil, cmp.Or(suspended, "none"), "")
	writeSection(&text, "near limit", s.limitRows(), none, andMore(s.NearLimitCount))
	writeSection(&text, "expiring", s.certificateRows(), "none", moreExpiring)
	writeSection(&text, "problems", s.Problems, "none", andMore(len(s.Problems)))
	return text.String()
}

func andMore(count int) string {
	if count <= screenRows {
		return ""
	}
	return fmt.Sprintf("and %d more", count-screenRows)
}

// writeSection writes the first rows, whose cells have tabs between them, as a table beside a title.
func writeSection(text *strings.Builder, title string, rows []string, ifEmpty, last string) {
	rows = slices.Clone(rows[:min(len(rows), screenRows)])
	if len(rows) == 0 {
		rows = []string{ifEmpty}
	}
	if last != "" {
		rows = append(rows, last)
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintf(table, "%-11s %s\n", title, row)
		title = ""
	}
	_ = table.Flush()
}

// serverRows puts those that do not serve first, so that the screen has room for them.
func (s siteStatus) serverRows() []string {
	var troubled, serving []string
	for _, server := range s.Servers {
		row := fmt.Sprintf("%s\t%s\t%s\t%s\tpolled %s ago", server.Pool, server.Name, server.State, server.Version,
			max(time.Since(server.LastPoll), 0).Round(time.Second))
		if server.State == api.ServerServing {
			serving = append(serving, row)
		} else {
			troubled = append(troubled, row)
		}
	}
	return append(troubled, serving...)
}

func (s siteStatus) peerRows() (rows []string) {
	for _, peer := range s.Peers {
		name, lag := peer.Name, "up to date"
		if peer.Tenant != "" {
			name += " of " + peer.Tenant
		}
		if peer.ZonesBehind > 0 {
			lag = fmt.Sprintf("%s behind, in %d of its zones", time.Duration(peer.Seconds)*time.Second, peer.ZonesBehind)
		}
		rows = append(rows, peer.Pool+"\t"+name+"\t"+lag)
	}
	return rows
}

// signingRows puts the pools that are between on and off first.
func (s siteStatus) signingRows() []string {
	var changing, steady []string
	for _, pool := range s.DNSSEC {
		row := pool.Pool + "\t" + string(pool.State)
		if len(pool.KeyTags) > 0 {
			row += "\tkey tags " + strings.Trim(fmt.Sprint(pool.KeyTags), "[]")
		}
		if !pool.SignaturesEnd.IsZero() {
			row += "\tsigned until " + pool.SignaturesEnd.Format(time.DateOnly)
		}
		if pool.State == api.DNSSECOn || pool.State == api.DNSSECOff {
			steady = append(steady, row)
		} else {
			changing = append(changing, row)
		}
	}
	return append(changing, steady...)
}

func (s siteStatus) limitRows() (rows []string) {
	for _, usage := range s.NearLimit {
		row := fmt.Sprintf("%s\t%s\t%d of %d", usage.Tenant, usage.Limit, usage.Used, usage.Max)
		if usage.Pool != "" {
			row += " in pool " + usage.Pool
		}
		rows = append(rows, row)
	}
	return rows
}

func (s siteStatus) certificateRows() (rows []string) {
	for _, c := range s.Expiring {
		names := slices.Concat(c.Names, c.Addresses)
		name, verb := strings.Join(names[:min(len(names), 1)], ""), "ends"
		if len(names) > 1 {
			name += fmt.Sprintf(" +%d", len(names)-1)
		}
		if c.Expiration.Before(time.Now()) {
			verb = "ended"
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s %s\tby %s", c.Tenant, name, verb, c.Expiration.Format(time.DateOnly),
			cmp.Or(c.RequestedBy, "unknown")))
	}
	return rows
}
