package standin

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	querylog "github.com/coredns/coredns/plugin/log"
	"github.com/coredns/coredns/plugin/pkg/dnstest"
	"github.com/coredns/coredns/plugin/pkg/replacer"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// udpClient takes a reply and sends it nowhere.
type udpClient struct {
	dns.ResponseWriter
	from netip.AddrPort
}

func (c udpClient) RemoteAddr() net.Addr  { return net.UDPAddrFromAddrPort(c.from) }
func (udpClient) WriteMsg(*dns.Msg) error { return nil }

func FuzzAFormatGivesThePluginsLine(f *testing.F) {
	f.Add(querylog.CombinedLogFormat, "WwW", []byte{192, 0, 2, 1})
	f.Add(querylog.CommonLogFormat, "x\n[INFO] \"a.b\\\xff", []byte(net.ParseIP("::ffff:192.0.2.1")))
	f.Add("} {{remote}:{port} } {Name} {} {>id}{name} {\xff\n} {\n", "{type}", []byte(net.ParseIP("2001:db8::1")))
	f.Add("{local}", "a", []byte{192, 0, 2, 1})
	f.Add("{/view/name}", "a", []byte{192, 0, 2, 1})
	f.Fuzz(func(t *testing.T, text, label string, ip []byte) {
		const maxLabel = 63
		compiled, err := compileFormat(text)
		if err != nil {
			require.Regexp(t, `\{(local|/[^{}]*)\}`, text, "only these are left to the plugin")
			return
		}
		address, isAddress := netip.AddrFromSlice(ip)
		if !isAddress || label == "" || len(label) > maxLabel {
			return
		}
		from := netip.AddrPortFrom(address, 5353)
		spelled := string([]byte{byte(len(label))}) + label + "\x04test\x00"
		name, _, err := dns.UnpackDomainName([]byte(spelled), 0)
		require.NoError(t, err)
		query := new(dns.Msg).SetQuestion(name, dns.TypeA)
		reply := new(dns.Msg).SetReply(query)
		rawQuery, err := query.Pack()
		require.NoError(t, err)
		rawReply, err := reply.Pack()
		require.NoError(t, err)

		got := compiled.appendLine(nil, &Exchange{
			From: from, Question: &render.Question{Name: dnsname.FromWire(spelled), Spelled: spelled}, Type: dns.TypeA,
			Request: rawQuery, RequestSize: len(rawQuery), Answer: &zone.Answer{}, Reply: rawReply, ResponseSize: len(rawReply),
		})

		synctest.Test(t, func(t *testing.T) { // Its clock stands still, so the plugin's duration is 0 too.
			recorder := dnstest.NewRecorder(udpClient{from: from})
			require.NoError(t, recorder.WriteMsg(reply))
			want := replacer.New().Replace(t.Context(), request.Request{W: recorder, Req: query}, recorder, text)
			require.Equal(t, "[INFO] "+strings.TrimSuffix(want, "\n")+"\n", string(got))
		})
	})
}
