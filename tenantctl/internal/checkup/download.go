package checkup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const maxDownload = 64 << 20

// download gets a URL as a client of the site would: with no token, trusting this machine's CAs and OpenBao's.
func (c *checkup) download(ctx context.Context, url string) (http.Header, []byte, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if c.settings.CACert != "" {
		text, err := textfile.Read(c.settings.CACert, 4<<20)
		if err != nil {
			return nil, nil, err
		}
		roots.AppendCertsFromPEM(pemtext.Tidy(text))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: c.answerTimeout()}).Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNoContent {
		return nil, nil, fmt.Errorf("it answers %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDownload))
	return response.Header, body, err
}
