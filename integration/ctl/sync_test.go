package ctl_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWatchPublishesNamesWhileOpenBaoIsAwayAndCertificatesAfterwards(t *testing.T) {
	t.Parallel()
	w, away := newWorld(t), filepath.Join(t.TempDir(), "away")
	host, err := url.Parse(w.site.Host.Addr)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(host)
	door := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if _, err := os.Stat(away); err == nil {
			http.Error(reply, `{"errors": ["Vault is sealed"]}`, http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(reply, request)
	}))
	t.Cleanup(door.Close)
	w.run("testdata/sync/outage.txtar", "BAO_ADDR="+door.URL, "AWAY="+away)
}
