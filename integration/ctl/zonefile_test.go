package ctl_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// importer runs `dns import` on tdemo's zone, which has no limits.
type importer struct {
	*world
	tenantctl func(args ...string) (string, int)
}

func newImporter(t *testing.T) importer {
	w := newWorld(t)
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"max_records": 0, "max_update_rate": 0})
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	return importer{w, w.dnsCommand()}
}

func (m importer) save(text string) string {
	path := filepath.Join(m.t.TempDir(), "file.zone")
	require.NoError(m.t, stack.WriteFile(path, text))
	return path
}

func (m importer) try(text string, flags ...string) (out string, code int) {
	return m.tenantctl(append([]string{"dns", "import", m.save(text)}, flags...)...)
}

func (m importer) load(text string, flags ...string) string {
	m.t.Helper()
	out, code := m.try(text, flags...)
	require.Zero(m.t, code, "%s\n%s", out, text)
	return out
}

func (m importer) export() string {
	m.t.Helper()
	text, code := m.tenantctl("dns", "export")
	require.Zero(m.t, code, text)
	return text
}

// dig returns all that `dig -k KEY ZONE AXFR` prints.
func (m importer) dig() string {
	return tool.Transfer(m.t, m.server.Addr(), m.demo.Key, m.demo.Zone).Text + "\n"
}

func (m importer) compileZone(text string, args ...string) (string, error) {
	out := filepath.Join(m.t.TempDir(), "compiled")
	args = append(args, "-i", "none", "-k", "ignore", "-n", "ignore", "-m", "ignore", "-r", "ignore")
	args = append(args, "-o", out, m.demo.Zone, m.save(text))
	program := stacktest.Tool(m.t, "named-compilezone", "bind9-utils")
	log, err := exec.CommandContext(m.t.Context(), program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, log)
	}
	compiled, err := os.ReadFile(out)
	return string(compiled), err
}

// byBIND returns the tenant's records in a file as named-compilezone reads them.
func (m importer) byBIND(text string) []string {
	m.t.Helper()
	compiled, err := m.compileZone(text)
	require.NoError(m.t, err, text)
	return m.tenantsRecords(compiled)
}

// served returns the tenant's records as dig shows them.
func (m importer) served() []string { return m.tenantsRecords(m.dig()) }

func (m importer) tenantsRecords(text string) []string {
	var records []string
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 4 || words[0][0] == ';' || words[3] == "SOA" || words[3] == "TSIG" {
			continue
		}
		words[0] = strings.ToLower(words[0])
		if words[0] != m.demo.Zone || words[3] != "NS" {
			records = append(records, strings.Join(words, " "))
		}
	}
	slices.Sort(records)
	return records
}

func TestAZoneFileMeansWhatItMeansToBIND(t *testing.T) {
	t.Parallel()
	m := newImporter(t)
	for seed := range uint64(8) {
		text := randomZone(seed, m.demo.Zone)
		want := m.byBIND(text)
		require.Greater(t, len(want), len(spellings))
		m.load(text, "--prune", "--force")
		require.Equal(t, want, m.served(), "seed %d:\n%s", seed, text)
	}

	want := m.served()
	assert.Equal(t, want, m.byBIND(m.export()))
	relative, err := m.compileZone(m.export(), "-s", "relative")
	require.NoError(t, err)
	transfer := m.dig()
	require.Contains(t, transfer, "TSIG")
	for _, text := range []string{m.export(), relative, transfer} {
		assert.Regexp(t, `^note: skipped .*\nno change\n$`, m.load(text, "--prune"))
	}
}

func TestWhatBINDRefusesIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	m := newImporter(t)
	for _, lines := range []string{
		"a TXT \"one\nwww A 192.0.2.1\nb TXT \"two", "a TXT ( one\nwww A 192.0.2.1", "a TXT one )", "a TXT one\\\ntwo",
		`a TXT \300`, `a TXT "\1"`, `a\12x TXT x`, "a HINFO one", "a HINFO a b c", "a 1h30 A 192.0.2.1", "a h A 192.0.2.1",
		"a A 192.0.2.01", "a A 192.0.2.1 192.0.2.2", `a CNAME "b"`, "a MX 10", "a MX 65536 b", `a A \# 3 c00002`, "a SSHFP 1 1 ab",
		"a HTTPS 1 . port=1 port=2", "a LOC 1 N 2 E 3 1 1 1 1", " $TTL 5", "a TLSA 1 1 1", "a DHCID A", "a..b TXT x",
	} {
		text := bindZone("ns.example.org.", 1) + lines + "\n"
		_, err := m.compileZone(text)
		assert.Error(t, err, "BIND takes %q", lines)
		out, code := m.try(text)
		assert.Equal(t, 2, code, lines)
		assert.Contains(t, out, "line 4: ", lines)
	}
	assert.Empty(t, m.served())
}

func TestTheExportOfAnyDataThatTheServerStoresImportsByteForByte(t *testing.T) {
	t.Parallel()
	m := newImporter(t)
	client := &dns.Client{Net: "tcp", Timeout: time.Minute}
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "\x00\x00\x00\x00\x01\x01\x01\x02\x03\x83\xff\\\" ;.A0"
	for i := range 4000 {
		data := make([]byte, random.IntN(12)+random.IntN(2)*random.IntN(9))
		for j := range data {
			data[j] = alphabet[random.IntN(len(alphabet))]
		}
		first := []int{0, 0, 0, 0, 60, 230}[random.IntN(6)]
		h := dns.RR_Header{Name: fmt.Sprintf("r%d.%s", i, m.demo.Zone), Rrtype: uint16(first + random.IntN(70)), Ttl: 60}
		update := new(dns.Msg).SetUpdate(m.demo.Zone)
		update.Insert([]dns.RR{&dns.RFC3597{Hdr: h, Rdata: fmt.Sprintf("%x", data)}})
		client.TsigSecret = m.demo.Key.Sign(update)
		_, _, err := client.Exchange(update, m.server.Addr().String()) // most are refused as malformed
		require.NoError(t, err)
	}
	want, text := m.served(), m.export()
	require.Greater(t, len(want), 500)
	assert.Equal(t, want, m.byBIND(text))
	for _, file := range []string{text, m.dig()} {
		m.load("", "--prune", "--force")
		require.Empty(t, m.served())
		m.load(file)
		assert.Equal(t, want, m.served())
	}
}

func TestAFileInANeighbouringFormatIsNamed(t *testing.T) {
	t.Parallel()
	m := newImporter(t)
	m.load("a A 192.0.2.1\nb A 192.0.2.2\nc A 192.0.2.3\n")
	raw, err := m.compileZone(m.export(), "-F", "raw")
	require.NoError(t, err)
	cutOff, _, _ := strings.Cut(m.dig(), "\nc."+m.demo.Zone)
	for cause, text := range map[string]string{
		"named-compilezone -f raw": raw,
		"is cut off":               cutOff,
		"a transfer that failed":   tool.Transfer(t, m.server.Addr(), m.other.Key, m.demo.Zone).Text,
		"BIND's configuration":     m.demo.Key.File,
	} {
		out, code := m.try(text, "--prune")
		assert.Equal(t, 2, code, out)
		assert.Contains(t, out, cause)
	}
	assert.Len(t, m.served(), 3)
}

func serialAt(t *testing.T, reply tool.Reply) string {
	t.Helper()
	require.Len(t, reply.Answer, 1, reply.Text)
	return strings.Fields(reply.Values()[0])[2]
}

func TestTheOldSecondaryOfAZoneThatMovesHereFollowsIt(t *testing.T) {
	t.Parallel()
	m := newImporter(t)
	zone, primary, port := m.demo.Zone, m.server.Addr(), stacktest.Port(t)
	_, err := m.site.Operator.Write(t.Context(), "tenants/tdemo/peers/old", stack.Fields{"address": port.V4().String()})
	require.NoError(t, err)
	peer, err := m.site.Operator.Read(t.Context(), "tenants/tdemo/peers/old")
	require.NoError(t, err)
	key, err := stack.Decode[stack.Key](peer)
	require.NoError(t, err)
	require.NoError(t, m.server.WaitPolls(t.Context(), stack.PollOK, 2))

	old := bindZone("ns.example.com.", 2026123001) + "www A 192.0.2.1\n"
	secondary := tool.StartNamed(t, tool.NamedConfig{
		Port: port, Files: map[string]string{"copy": old},
		Body: fmt.Sprintf(`key %[1]q { algorithm %[2]s; secret %[3]q; };
			zone %[4]q { type secondary; file "copy"; masterfile-format text; primaries { %[5]s port %[6]d key %[1]q; }; };`,
			key.Name, key.Algorithm, key.Secret, zone, primary.Addr(), primary.Port()),
	})
	require.Equal(t, "2026123001", serialAt(t, tool.Dig(t, secondary.Addr, zone, "SOA")))

	before := m.export()
	assert.Regexp(t, `\nserial \S+ \d+ SOA \S+ \S+ 2026123002 `, m.load(old, "--dry-run"))
	assert.Equal(t, before, m.export())

	wait := []string{"--wait", "--addresses", secondary.Addr.String()}
	assert.Regexp(t, `\nadd www.*\nserial .* 2026123002 `, m.load(old, wait...))
	assert.Equal(t, "2026123002", serialAt(t, tool.Dig(t, secondary.Addr, zone, "SOA")))
	assert.Regexp(t, `\nno change\n$`, m.load(old))

	// The serial holds across a restart, and a raise alone reaches the secondary as an increment.
	m.server.Process.Kill()
	require.NoError(t, m.server.Start(t.Context()))
	m.load("new A 192.0.2.2\n", wait...)
	assert.Equal(t, []string{"192.0.2.2"}, tool.Dig(t, secondary.Addr, "new."+zone).Values())
	m.load(bindZone("ns.example.com.", 2027010100), wait...)
	assert.Equal(t, "2027010101", serialAt(t, tool.Dig(t, secondary.Addr, zone, "SOA")))
	increment := tool.Dig(t, primary, "-k", tool.KeyFile(t, key), zone, "IXFR=2026123003")
	assert.Contains(t, increment.Text, "XFR size: 4 records")
	history, _ := m.tenantctl("dns", "history")
	assert.Contains(t, history, "serial 2027010101 (+0 -0)")
}

func TestTheSerialEndsAfterTheFilesWhereverThatLies(t *testing.T) {
	t.Parallel()
	m := newImporter(t)
	m.load(bindZone("ns.example.com.", 2099999999))
	for _, step := range []struct {
		why  string
		file uint32
		want string
	}{
		{"behind", 6, "2100000000"},
		{"so far ahead that it is behind", 2100000000 + 1<<31 + 1, "2100000000"},
		{"the same, from another server", 2100000000, "2100000001"},
		{"2^31 ahead, which takes two steps", 2100000001 + 1<<31, "4247483650"},
		{"the last, after which comes 1", 1<<32 - 1, "1"},
		{"2^31 - 1 ahead", 1 << 31, "2147483649"},
	} {
		m.load(bindZone("ns.example.com.", step.file))
		assert.Equal(t, step.want, serialAt(t, tool.Dig(t, m.server.Addr(), m.demo.Zone, "SOA")), step.why)
	}
}
