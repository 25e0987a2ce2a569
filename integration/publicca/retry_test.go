package publicca_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const renewalInfoPath = "renewalInfo"

func TestARateLimitHoldsAcrossRunsAndOnlyForItsNames(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	for _, label := range []string{"api", "www"} {
		w.ctl(0, "cert request "+label+" --agree-tos --install "+label+ca.flags())
		ca.suggest(w.installed(label, ca.root, label), time.Now().Add(-2*time.Hour))
	}
	var limited atomic.Int64
	ca.behave(func(response http.ResponseWriter, request *http.Request, pebble http.Handler) {
		if strings.Contains(string(peek(request).payload), `"api.`+zone) {
			limited.Add(1)
			writeProblem(retryAfter{response, "3600"}, http.StatusTooManyRequests, "rateLimited", "too many certificates")
			return
		}
		pebble.ServeHTTP(response, request)
	})
	for _, line := range []string{"cert renew", "cert renew", "cert request api --install api" + ca.flags()} {
		require.Regexp(t, `too many certificates \(rateLimited\); it is not asked again before 20`, w.ctl(3, line).stderr)
	}
	require.EqualValues(t, 1, limited.Load())
	require.Equal(t, 3, ca.issued(), "www is renewed")
}

func TestACAThatIsOutOfServiceIsLeftAloneForAsLongAsItSays(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	var requests atomic.Int64
	ca.behave(func(response http.ResponseWriter, _ *http.Request, _ http.Handler) {
		requests.Add(1)
		retryAfter{response, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}.WriteHeader(http.StatusServiceUnavailable)
	})
	for _, label := range []string{"api", "www"} {
		w.fails(4, "cert request "+label+" --install tls --agree-tos"+ca.flags(), "not asked again before")
	}
	require.EqualValues(t, 1, requests.Load())
}

func TestEachStepOfAnOrderWaitsOutAShortRetryAfter(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	var (
		mu        sync.Mutex
		notBefore time.Time
	)
	// The first request to each of these paths gets the status, and Retry-After. 0 leaves the reply to Pebble.
	pauses := map[string]int{
		wfe.DirectoryPath: http.StatusServiceUnavailable, "/order-plz": http.StatusTooManyRequests,
		"/chalZ/": 0, "/finalize-order/": http.StatusServiceUnavailable, "/my-order/": http.StatusTooManyRequests,
	}
	ca.behave(func(response http.ResponseWriter, request *http.Request, pebble http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		assert.False(t, time.Now().Before(notBefore), "%s came too soon", request.URL.Path)
		for path, status := range pauses {
			if !strings.HasPrefix(request.URL.Path, path) {
				continue
			}
			if status == 0 {
				reply := httptest.NewRecorder()
				pebble.ServeHTTP(reply, request)
				maps.Copy(response.Header(), reply.Header())
				if reply.Code == http.StatusOK { // Otherwise it is a refused nonce.
					delete(pauses, path)
					notBefore = time.Now().Add(time.Second)
					response = retryAfter{response, "1"}
				}
				response.WriteHeader(reply.Code)
				_, _ = response.Write(reply.Body.Bytes())
				return
			}
			delete(pauses, path)
			notBefore = time.Now().Add(time.Second)
			retryAfter{response, "1"}.WriteHeader(status)
			return
		}
		pebble.ServeHTTP(response, request)
	})
	w.ctl(0, "cert request api --install tls --agree-tos"+ca.flags())
	w.installed("tls", ca.root, "api")
	require.Equal(t, 1, ca.issued())
	mu.Lock()
	defer mu.Unlock()
	require.Empty(t, pauses)
}

func TestRenewalInformationIsAskedForOnlyAfterItsRetryAfter(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	request := "cert request api --install tls --agree-tos" + ca.flags()
	w.ctl(0, request)
	var asked atomic.Int64
	var failing atomic.Bool
	ca.behave(func(response http.ResponseWriter, request *http.Request, pebble http.Handler) {
		if strings.Contains(request.URL.Path, renewalInfoPath) {
			asked.Add(1)
			if failing.Load() {
				retryAfter{response, "3600"}.WriteHeader(http.StatusServiceUnavailable)
				return
			}
		}
		pebble.ServeHTTP(response, request)
	})
	for range 2 {
		require.Equal(t, []string{"unchanged"}, w.renewed(""))
	}
	require.False(t, w.ctl(0, request).Changed)
	require.EqualValues(t, 1, asked.Swap(0))

	// The answer that comes with a new certificate holds too.
	w.ctl(0, request+"--new-key")
	require.Equal(t, []string{"unchanged"}, w.renewed(""))
	require.EqualValues(t, 1, asked.Swap(0))

	// A failure holds for renewal information, and for nothing else.
	failing.Store(true)
	w.ctl(0, request+"--new-key")
	asked.Store(0)
	for range 2 {
		require.Contains(t, w.ctl(0, "cert renew").Certificates[0].Notes[0], "not asked again before")
	}
	require.EqualValues(t, 1, asked.Load())
	require.Equal(t, "renewed", w.ctl(0, request+"--new-key").Action)
}
