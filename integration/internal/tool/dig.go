package tool

import (
	"net/netip"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// Reply is what dig showed. A record is its line with single spaces, such as "a.example. 60 IN A 10.0.0.1".
type Reply struct {
	// Status is the rcode's name.
	Status                        string
	Flags                         []string
	Answer, Authority, Additional []string
	// Text is all of dig's output.
	Text string
}

var (
	statusLine = regexp.MustCompile(`(?m)^;; ->>HEADER<<- .* status: (\w+),.*\n;; flags:([a-z ]*);`)
	// dig says these of a reply whose TSIG is missing or wrong, and goes on.
	badSignature = regexp.MustCompile(`Couldn't verify signature|could not be validated`)
)

// Dig asks one question, once. args are dig's own: a name, a type, options.
func Dig(t testing.TB, server netip.AddrPort, args ...string) Reply {
	t.Helper()
	requireLoopback(t, server)
	common := []string{"-r", "@" + server.Addr().String(), "-p", strconv.Itoa(int(server.Port())), "+tries=1", "+time=30", "+comments"}
	text, ok := run(t, exec.CommandContext(t.Context(), stacktest.Tool(t, "dig", "bind9-dnsutils"), append(common, args...)...))
	header := statusLine.FindStringSubmatch(text)
	require.True(t, ok && header != nil, "dig got no reply:\n%s", text)

	reply := Reply{Status: header[1], Flags: strings.Fields(header[2]), Text: text}
	sections := map[string]*[]string{
		";; ANSWER SECTION:": &reply.Answer, ";; AUTHORITY SECTION:": &reply.Authority, ";; ADDITIONAL SECTION:": &reply.Additional,
	}
	var section *[]string
	for line := range strings.Lines(text) {
		line = strings.Join(strings.Fields(line), " ")
		if line == "" || line[0] == ';' {
			section = sections[line]
		} else if section != nil {
			*section = append(*section, line)
		}
	}
	return reply
}

// Values is the data of each record in the answer, as dig +short has it.
func (r Reply) Values() []string {
	var values []string
	for _, record := range r.Answer {
		values = append(values, strings.SplitN(record, " ", 5)[4])
	}
	return values
}

// Verified reports whether dig found nothing wrong with the reply's signatures.
func (r Reply) Verified() bool { return !badSignature.MatchString(r.Text) }

// Transfer asks for a whole zone, signed with key unless that is the zero Key.
func Transfer(t testing.TB, server netip.AddrPort, key stack.Key, zone string) Reply {
	t.Helper()
	args := []string{zone, "AXFR"}
	if key.File != "" {
		args = append(args, "-k", KeyFile(t, key))
	}
	return Dig(t, server, args...)
}
