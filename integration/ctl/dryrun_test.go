package ctl_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWorkloadsDryRunTakesAKeyFromAnEngineThatGivesNoView(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	host, err := url.Parse(w.site.Host.Addr)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(host)
	proxy.ModifyResponse = hideView
	door := httptest.NewServer(proxy)
	t.Cleanup(door.Close)
	w.run("testdata/roles/dry_run_no_view.txtar", "NO_VIEW="+door.URL)
}

// hideView gives the field a name that tenantctl does not know, and that leaves the reply's length as it is.
func hideView(reply *http.Response) error {
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(`"view":`), []byte(`"gone":`))))
	return err
}
