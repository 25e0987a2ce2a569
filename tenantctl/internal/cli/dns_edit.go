package cli

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

func addPTRFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("ptr", false, "also point each address back at the name")
}

func newDNSAddCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME IP...", Short: "Add addresses to a name", Args: cobra.MinimumNArgs(2),
		Example: "  tenantctl dns add api 10.20.129.10 2001:db8::10\n  tenantctl dns add db 10.20.129.11 --ptr --wait",
	}
	ttl, ptr := addTTLFlag(cmd), addPTRFlag(cmd)
	return a.editsName(cmd, func(e nameEdit, args []string) error {
		for _, arg := range args {
			rr, err := e.address(arg, uint32(*ttl))
			if err == nil {
				err = e.Add(rr)
			}
			if err == nil && *ptr {
				err = e.eachAddress([]dns.RR{rr}, e.AddPTR)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// addsRecord makes cmd a command whose arguments after the name are the data of one record.
func (a *app) addsRecord(rrtype uint16, cmd *cobra.Command) *cobra.Command {
	ttl := addTTLFlag(cmd)
	return a.editsName(cmd, func(e nameEdit, args []string) error {
		rr, err := e.value(rrtype, strings.Join(args, " "), uint32(*ttl))
		if err != nil {
			return err
		}
		return e.Add(rr)
	})
}

func newDNSAddCNAMECommand(a *app) *cobra.Command {
	return a.addsRecord(dns.TypeCNAME, &cobra.Command{
		Use: "add-cname NAME TARGET", Short: "Make a name an alias for another", Args: cobra.ExactArgs(2),
		Example: "  tenantctl dns add-cname www api\n  tenantctl dns add-cname docs pages.example.org.",
	})
}

func newDNSAddSRVCommand(a *app) *cobra.Command {
	return a.addsRecord(dns.TypeSRV, &cobra.Command{
		Use: "add-srv NAME PRIORITY WEIGHT PORT TARGET", Short: "Add a server to a service", Args: cobra.ExactArgs(5),
		Example: "  tenantctl dns add-srv _etcd-server._tcp 0 10 2380 etcd1",
	})
}

func newDNSAddTXTCommand(a *app) *cobra.Command {
	return a.addsRecord(dns.TypeTXT, &cobra.Command{
		Use: "add-txt NAME TEXT", Short: "Add a text to a name, exactly as it is given", Args: cobra.ExactArgs(2),
		Example: "  tenantctl dns add-txt @ 'v=spf1 -all'\n  tenantctl dns add-txt -- _acme-challenge.api \"$TOKEN\"",
	})
}

func newDNSSetCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME [TYPE] VALUE...", Short: "Make these the name's only records of their type", Args: cobra.MinimumNArgs(2),
		Long: `Make these the name's only records of their type, in one step.

Each VALUE is one record: an address, a text as it is, or else data as in a zone
file. Addresses with no TYPE replace both A and AAAA. An address that goes takes
its PTR along, if that points at the name.`,
		Example: "  tenantctl dns set api 10.20.129.12 --ptr\n  tenantctl dns set www CNAME api2\n  tenantctl dns set @ MX '10 mail' '20 mx.example.org.'",
	}
	ttl, ptr := addTTLFlag(cmd), addPTRFlag(cmd)
	return a.editsName(cmd, func(e nameEdit, args []string) error {
		types, rrs, err := e.values(args, uint32(*ttl))
		switch {
		case err != nil:
			return err
		case len(rrs) == 0:
			return fault.Usage("give at least one value, or use `dns remove` to remove the set")
		case *ptr && types[0] != dns.TypeA && types[0] != dns.TypeAAAA:
			return fault.Usage("--ptr is for addresses")
		}
		for _, rrtype := range types {
			if err := e.replace(rrtype, rrs); err != nil {
				return err
			}
		}
		if *ptr {
			return e.eachAddress(rrs, e.AddPTR)
		}
		return nil
	})
}

// replace makes the records of one type among rrs the name's set, and removes the PTRs of the addresses that go.
func (e nameEdit) replace(rrtype uint16, rrs []dns.RR) error {
	rrs = slices.DeleteFunc(slices.Clone(rrs), func(rr dns.RR) bool { return rr.Header().Rrtype != rrtype })
	old, err := e.Get(e.name, rrtype)
	if err != nil {
		return err
	}
	if err := e.Replace(e.name, rrtype, rrs); err != nil {
		return err
	}
	return e.eachAddress(slices.DeleteFunc(old, func(was dns.RR) bool {
		return slices.ContainsFunc(rrs, func(rr dns.RR) bool { return dns.IsDuplicate(rr, was) })
	}), e.RemovePTR)
}

func newDNSRemoveCommand(a *app) *cobra.Command {
	return a.editsName(&cobra.Command{
		Use: "remove NAME [TYPE] [VALUE...]", Short: "Remove a name, one of its sets, or single records", Args: cobra.MinimumNArgs(1),
		Long: `Remove a name, one of its sets, or single records.

An address takes its PTR along, if that points at the name. Names below NAME stay.`,
		Example: "  tenantctl dns remove api\n  tenantctl dns remove api TXT\n  tenantctl dns remove api 10.20.129.10",
	}, func(e nameEdit, args []string) error {
		if len(args) == 0 {
			gone, err := e.Clear(e.name)
			if err != nil {
				return err
			}
			return e.eachAddress(gone, e.RemovePTR)
		}
		types, rrs, err := e.values(args, 0)
		if err != nil {
			return err
		}
		if len(rrs) == 0 {
			return e.replace(types[0], nil)
		}
		for _, rr := range rrs {
			if err := e.Remove(rr); err != nil {
				return err
			}
		}
		return e.eachAddress(rrs, e.RemovePTR)
	})
}
