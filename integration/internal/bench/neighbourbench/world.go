package neighbourbench

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// world is a site with its DNS server and two tenants.
type world struct {
	Settings
	dir   string
	site  *stack.Site
	dns   *stack.CoreDNS
	quiet *quietTenant
	loud  *loudTenant
	pages pageMeter
	// closers are run in reverse.
	closers []func()
}

func (w *world) close() {
	for _, closer := range slices.Backward(w.closers) {
		closer()
	}
}

func (w *world) start(ctx context.Context, host *stack.Host, mount string) (err error) {
	w.site, err = host.NewSite(ctx, mount)
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.site.Close)
	if err := errors.Join(w.site.Configure(ctx), w.site.Ceremony(ctx)); err != nil {
		return err
	}
	// A long run gives the quiet tenant more keys than the default allows.
	quiet, err := w.site.Onboard(ctx, "quiet", stack.Fields{"max_keys": 0})
	if err != nil {
		return err
	}
	loud, err := w.site.Onboard(ctx, "loud", nil)
	if err != nil {
		return err
	}
	csr, err := newCSR()
	if err != nil {
		return err
	}
	w.quiet = &quietTenant{Tenant: quiet, server: w.site.DNSPort.V4(), csr: csr}
	w.loud = &loudTenant{Tenant: loud, world: w, csr: csr}
	return w.startDNS(ctx)
}

// startDNS has the server poll through a proxy, which sees the size of each page.
func (w *world) startDNS(ctx context.Context) error {
	proxy, err := w.proxy()
	if err != nil {
		return err
	}
	proxy.ModifyResponse = w.pages.watch
	front := httptest.NewServer(proxy)
	w.closers = append(w.closers, front.Close)

	config := stack.CoreDNSConfig{OpenBao: front.URL}
	if w.Quick {
		config.Refresh = 100 * time.Millisecond // A deleted key then stops sooner.
	}
	w.dns, err = w.site.NewCoreDNS(filepath.Join(w.dir, w.site.Mount), config)
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.dns.Close)
	if err := w.dns.Start(ctx); err != nil {
		return err
	}
	return w.dns.WaitFirstPoll(ctx)
}

// proxy passes requests on to the host. It logs nothing, since its callers report their errors.
func (w *world) proxy() (*httputil.ReverseProxy, error) {
	target, err := url.Parse(w.site.Host.Addr)
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	}, err
}

// pageMeter keeps the size of the largest answer that the DNS server has read.
type pageMeter struct {
	mu      sync.Mutex
	largest int
}

func (m *pageMeter) watch(response *http.Response) error {
	response.Body = &meteredBody{ReadCloser: response.Body, meter: m}
	return nil
}

func (m *pageMeter) megabytes() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return float64(m.largest) / 1e6
}

type meteredBody struct {
	io.ReadCloser
	meter *pageMeter
	size  int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.size += n
	b.meter.mu.Lock()
	defer b.meter.mu.Unlock()
	b.meter.largest = max(b.meter.largest, b.size)
	return n, err
}

// leftovers is what there is when a load has ended.
type leftovers struct{ megabytes, counts []report.Value }

func (w *world) leftBehind(ctx context.Context) (leftovers, error) {
	memory, memoryErr := machine.Resident(w.dns.Process.PID())
	dnsDisk, dnsErr := megabytesUnder(w.dns.DataDir)
	hostDisk, hostErr := megabytesUnder(filepath.Join(w.dir, "host", "raft"))
	der, crlErr := w.quiet.File(ctx, "crl")
	if err := errors.Join(memoryErr, dnsErr, hostErr, crlErr); err != nil {
		return leftovers{}, err
	}
	crl, err := x509.ParseRevocationList(der)
	if err != nil {
		return leftovers{}, err
	}
	return leftovers{
		megabytes: []report.Value{
			{Subject: "DNS memory", Number: memory}, {Subject: "DNS disk", Number: dnsDisk}, {Subject: "Raft", Number: hostDisk},
			{Subject: "largest feed page", Number: w.pages.megabytes()},
		},
		counts: []report.Value{
			{Subject: "accepted", Number: float64(w.loud.accepted.Load())}, {Subject: "refused", Number: float64(w.loud.refused.Load())},
			{Subject: "CRL entries", Number: float64(len(crl.RevokedCertificateEntries))},
		},
	}, nil
}

// megabytesUnder adds up the files of a running server, which may delete some meanwhile.
func megabytesUnder(dir string) (float64, error) {
	var size int64
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) && path != dir:
			return nil
		case err != nil:
			return err
		}
		size += info.Size()
		return nil
	})
	return float64(size) / 1e6, err
}
