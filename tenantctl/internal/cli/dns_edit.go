package cli

import (
	"net/netip"
	"strings"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/records"
)

// editsName makes cmd a command that changes the name in its first argument. parse gets the arguments after that.
func editsName(a *app, cmd *cobra.Command, parse func(name string, args []string) (records.Operation, error)) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return changesRecords(a, cmd, func(args []string) (records.Operation, error) { return parse(args[0], args[1:]) })
}

// splitType reads TYPE VALUE..., or addresses alone, for which the type is 0.
func splitType(args []string) (rrtype uint16, values []string, err error) {
	if len(args) == 0 {
		return 0, nil, nil
	}
	if _, err := netip.ParseAddr(args[0]); err == nil {
		return 0, args, nil
	}
	rrtype, err = records.ParseType(args[0])
	return rrtype, args[1:], err
}

func addPTRFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("ptr", false, "also point each address back at the name")
}

func newDNSAddCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME IP...", Short: "Add addresses to a name", Args: cobra.MinimumNArgs(2),
		Example: "  tenantctl dns add api 10.20.129.10 2001:db8::10\n  tenantctl dns add db 10.20.129.11 --ptr --wait",
	}
	ttl, ptr := addTTLFlag(cmd), addPTRFlag(cmd)
	return editsName(a, cmd, func(name string, args []string) (records.Operation, error) {
		return records.Add{Name: name, Data: args, TTL: uint32(*ttl), PTR: *ptr}, nil
	})
}

// addsRecord makes cmd a command whose arguments after the name are the data of one record.
func addsRecord(a *app, rrtype uint16, cmd *cobra.Command) *cobra.Command {
	ttl := addTTLFlag(cmd)
	return editsName(a, cmd, func(name string, args []string) (records.Operation, error) {
		return records.Add{Name: name, Type: rrtype, Data: []string{strings.Join(args, " ")}, TTL: uint32(*ttl)}, nil
	})
}

func newDNSAddCNAMECommand(a *app) *cobra.Command {
	return addsRecord(a, dns.TypeCNAME, &cobra.Command{
		Use: "add-cname NAME TARGET", Short: "Make a name an alias for another", Args: cobra.ExactArgs(2),
		Example: "  tenantctl dns add-cname www api\n  tenantctl dns add-cname docs pages.example.org.",
	})
}

func newDNSAddSRVCommand(a *app) *cobra.Command {
	return addsRecord(a, dns.TypeSRV, &cobra.Command{
		Use: "add-srv NAME PRIORITY WEIGHT PORT TARGET", Short: "Add a server to a service", Args: cobra.ExactArgs(5),
		Example: "  tenantctl dns add-srv _etcd-server._tcp 0 10 2380 etcd1",
	})
}

func newDNSAddTXTCommand(a *app) *cobra.Command {
	return addsRecord(a, dns.TypeTXT, &cobra.Command{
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
		Example: `  tenantctl dns set api 10.20.129.12 --ptr
  tenantctl dns set www CNAME api2
  tenantctl dns set @ MX '10 mail' '20 mx.example.org.'`,
	}
	ttl, ptr := addTTLFlag(cmd), addPTRFlag(cmd)
	return editsName(a, cmd, func(name string, args []string) (records.Operation, error) {
		rrtype, data, err := splitType(args)
		return records.Set{Name: name, Type: rrtype, Data: data, TTL: uint32(*ttl), PTR: *ptr}, err
	})
}

func newDNSRemoveCommand(a *app) *cobra.Command {
	return editsName(a, &cobra.Command{
		Use: "remove NAME [TYPE] [VALUE...]", Short: "Remove a name, one of its sets, or single records", Args: cobra.MinimumNArgs(1),
		Long: `Remove a name, one of its sets, or single records.

An address takes its PTR along, if that points at the name. Names below NAME stay.`,
		Example: "  tenantctl dns remove api\n  tenantctl dns remove api TXT\n  tenantctl dns remove api 10.20.129.10",
	}, func(name string, args []string) (records.Operation, error) {
		rrtype, data, err := splitType(args)
		return records.Remove{Name: name, Type: rrtype, Data: data}, err
	})
}
