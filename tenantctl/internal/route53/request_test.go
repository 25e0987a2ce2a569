package route53

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

func TestRequestsArePacedAndWaitAsTheyAreTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := refusal(400, "Throttling", "Rate exceeded")
		throttled.header = http.Header{"X-Amz-Retry-After": {"7000"}}
		proxy := reply{status: 429, header: http.Header{"Retry-After": {"9"}}}
		var lines []string
		options := Options{Patience: time.Minute, Progress: func(line string) { lines = append(lines, line) }}
		b, s := scripted(options, oneZone, throttled, proxy, refusal(400, "PriorRequestNotComplete", ""), accepted)
		for range 10 {
			_, err := b.Apply(t.Context(), zone, []backend.Group{group(texts("a", 1, 5))})
			require.NoError(t, err)
		}
		require.Equal(t, []string{"Route 53 is busy (Throttling: Rate exceeded); trying again for up to 1m0s"}, lines)
		require.Equal(t, 7*time.Second, s.times[2].Sub(s.times[1]))
		require.Equal(t, 9*time.Second, s.times[3].Sub(s.times[2]))
		for i := range len(s.times) - 1 {
			require.GreaterOrEqual(t, s.times[i+1].Sub(s.times[i]), 199*time.Millisecond)
		}
	})
}

func TestAPauseOutlastsACallWithNoPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, s := scripted(Options{}, reply{status: 429, header: http.Header{"Retry-After": {"9"}}}, oneZone)
		_, err := b.FindZone(t.Context(), zone)
		require.Equal(t, fault.KindUnavailable, fault.KindOf(err))
		_, err = b.FindZone(t.Context(), zone)
		require.NoError(t, err)
		require.Equal(t, 9*time.Second, s.times[1].Sub(s.times[0]))
	})
}

func TestPatienceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		b, _ := scripted(Options{Patience: time.Minute}, refusal(400, "Throttling", "Rate exceeded"))
		_, err := b.FindZone(t.Context(), zone)
		require.Equal(t, fault.KindUnavailable, fault.KindOf(err))
		require.InDelta(t, 60, time.Since(start).Seconds(), 3)
	})
}

func TestRefusalsHaveAMendAndNoSecret(t *testing.T) {
	for want, answer := range map[string]reply{
		"must allow route53:ListHostedZones": refusal(403, "AccessDenied", "not authorized"),
		"this machine's clock":               refusal(403, "SignatureDoesNotMatch", "GET\nx-amz-security-token:"+sessionToken),
	} {
		b, s := scripted(Options{Patience: time.Minute}, answer)
		_, err := b.FindZone(t.Context(), zone)
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.KindRefused, fault.KindOf(err))
		require.NotContains(t, err.Error(), sessionToken)
		require.NotContains(t, err.Error(), "\n")
		require.Len(t, s.times, 1)
	}
}

// isolate leaves the SDK no settings but a config file, and no endpoint but one that fails the test.
func isolate(t *testing.T, config string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	t.Setenv("AWS_CONFIG_FILE", path)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

func TestBadCredentialsAreAUsageError(t *testing.T) {
	for _, c := range []struct{ config, profile, want string }{
		{"", "", "no AWS credentials were found"},
		{"", "typo", "typo"},
		{"[default]\ncredential_process = echo the-secret\n", "", "credential_process"},
	} {
		isolate(t, c.config)
		t.Setenv("AWS_PROFILE", c.profile)
		_, err := New(t.Context(), Options{Patience: time.Hour})
		require.ErrorContains(t, err, c.want)
		require.Equal(t, fault.KindUsage, fault.KindOf(err))
		require.NotContains(t, err.Error(), "the-secret")
	}
}

func TestAProfileWithCRLFIsRead(t *testing.T) {
	isolate(t, "[profile dns]\r\naws_access_key_id = id\r\naws_secret_access_key = secret\r\n")
	t.Setenv("AWS_PROFILE", "dns")
	b, err := New(t.Context(), Options{})
	require.NoError(t, err)
	require.Equal(t, "secret", b.credentials.SecretAccessKey)
}
