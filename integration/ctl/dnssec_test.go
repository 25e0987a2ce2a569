package ctl_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestASignedZoneIsHandledAsAnUnsignedOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	secondary := stacktest.Port(t)
	peer, err := w.site.Operator.Write(t.Context(), "pools/default/peers/ns2", stack.Fields{"address": secondary.V4().String()})
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	tool.StartNamed(t, tool.NamedConfig{Port: secondary, Options: peer.Text("bind_options"), Body: peer.Text("bind_config")})
	w.operate("dnssec", "SECONDARY="+secondary.V4().String(),
		"IN_AN_HOUR="+w.withSignaturesEnding(time.Hour), "IN_TWO_DAYS="+w.withSignaturesEnding(48*time.Hour))
}

// withSignaturesEnding returns the URL of a proxy through which every server has failed to renew its signatures.
func (w *world) withSignaturesEnding(in time.Duration) string {
	end := regexp.MustCompile(`("signatures_end":)"[^"]*"`)
	return inFrontOf(w.t, w.site.Host, func(rw http.ResponseWriter, r *http.Request, host http.Handler) bool {
		if !strings.HasSuffix(r.URL.Path, "/dnssec") {
			return false
		}
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		host.ServeHTTP(answer, r)
		_, _ = rw.Write(end.ReplaceAll(answer.Body.Bytes(), []byte(`$1"`+time.Now().Add(in).UTC().Format(time.RFC3339)+`"`)))
		return true
	})
}
