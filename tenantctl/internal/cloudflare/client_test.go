package cloudflare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

const (
	testToken    = "s3cr3t-t0ken"
	testPatience = 30 * time.Second
	// nowhere is never dialled, since a script takes the place of the network.
	nowhere = "http://127.0.0.1:1"
)

// answer is a reply, or with err the lack of one.
type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func result(json string) answer { return answer{body: `{"success":true,"result":` + json + `}`} }

func page(total int, items ...string) answer {
	return result(fmt.Sprintf(`[%s],"result_info":{"total_count":%d}`, strings.Join(items, ","), total))
}

func refusal(status, code int, message string) answer {
	return answer{status: status, body: fmt.Sprintf(`{"success":false,"errors":[{"code":%d,"message":%q}]}`, code, message)}
}

func throttled(retryAfter string) answer {
	return answer{status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {retryAfter}}}
}

// script gives its answers in turn, and then repeats the last.
type script struct {
	answers []answer
	times   []time.Time
	// writes has the body of each POST.
	writes []string
}

func (s *script) RoundTrip(request *http.Request) (*http.Response, error) {
	next := s.answers[min(len(s.times), len(s.answers)-1)]
	s.times = append(s.times, time.Now())
	if request.Method == http.MethodPost {
		body, _ := io.ReadAll(request.Body)
		s.writes = append(s.writes, string(body))
	}
	if next.err != nil {
		return nil, next.err
	}
	body := io.NopCloser(strings.NewReader(next.body))
	return &http.Response{StatusCode: cmp.Or(next.status, http.StatusOK), Header: next.header, Body: body, Request: request}, nil
}

func scripted(t *testing.T, answers ...answer) (*Backend, *script) {
	t.Helper()
	baseURL, err := url.Parse(nowhere)
	require.NoError(t, err)
	c, err := newClient(access{baseURL: baseURL, secret: testToken}, Options{Patience: testPatience})
	require.NoError(t, err)
	s := &script{answers: answers}
	c.transport.next = s
	return &Backend{client: c}, s
}

func post(ctx context.Context, b *Backend) error {
	_, err := b.client.call(ctx, http.MethodPost, "/batch", []byte("{}"))
	return err
}

func TestNoFiveMinutesHaveOver1200Requests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, s := scripted(t, result("{}"))
		for range 1500 {
			require.NoError(t, post(t.Context(), b))
		}
		for i, last := range s.times[1200:] {
			require.GreaterOrEqual(t, last.Sub(s.times[i]), 5*time.Minute)
		}
		assert.Equal(t, s.times[0], s.times[50], "an ordinary command is not slowed")
	})
}

func TestA429IsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := time.Now().Add(20 * time.Second).UTC().Format(http.TimeFormat)
		b, s := scripted(t, throttled("7"), throttled(date), throttled("soon"), result("{}"))
		var lines []string
		b.client.progress = func(line string) { lines = append(lines, line) }
		require.NoError(t, post(t.Context(), b))
		assert.Equal(t, 7*time.Second, s.times[1].Sub(s.times[0]))
		assert.Equal(t, 20*time.Second, s.times[2].Sub(s.times[0]))
		assert.Positive(t, s.times[3].Sub(s.times[2]))
		assert.Contains(t, lines, "waiting 7s, as Cloudflare asks")
	})
}

func TestALongWaitIsReportedAtOnceAndStillKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, s := scripted(t, throttled("300"), result("{}"))
		for range 2 {
			err := post(t.Context(), b)
			require.ErrorContains(t, err, "for 5m0s")
			assert.Equal(t, fault.KindUnavailable, fault.KindOf(err))
		}
		assert.Equal(t, []time.Time{time.Now()}, s.times)

		time.Sleep(290 * time.Second)
		require.NoError(t, post(t.Context(), b))
		assert.Equal(t, 5*time.Minute, s.times[1].Sub(s.times[0]))
	})
}

func TestAWriteIsRepeatedOnlyIfItWasNotCarriedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, unsure := range []answer{{err: io.ErrUnexpectedEOF}, {status: http.StatusBadGateway}, {body: `{"success":tr`}} {
			b, s := scripted(t, unsure, result("{}"))
			require.ErrorIs(t, post(t.Context(), b), errNoReply)
			assert.Len(t, s.writes, 1)
		}
		b, _ := scripted(t, answer{err: &net.OpError{Op: "dial", Err: errors.New("refused")}}, result("{}"))
		require.NoError(t, post(t.Context(), b))
	})
}

func TestAnErrorHasItsKindAndNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		echo := "bad " + testToken + "\n\x1b[2J"
		moved := answer{status: http.StatusTemporaryRedirect, header: http.Header{"Location": {nowhere + "/other"}}}
		for _, test := range []struct {
			answer
			kind fault.Kind
			text string
		}{
			{refusal(403, 10000, "Authentication error"), fault.KindRefused, "DNS Edit"},
			{refusal(400, 6003, "Invalid request headers"), fault.KindRefused, "refused the credentials"},
			{refusal(400, 9005, "bad "+testToken+"\n"), fault.KindRefused, "bad [secret]  (code 9005)"},
			{refusal(200, 1004, "DNS Validation Error"), fault.KindRefused, "code 1004"},
			{refusal(404, 81044, "Record does not exist."), fault.KindRefused, backend.ErrChanged.Error()},
			{answer{status: 404, body: "<html>" + echo}, fault.KindUsage, baseURLVariable},
			{moved, fault.KindUsage, "HTTP 307"},
			{answer{err: errors.New(echo)}, fault.KindUnavailable, "[secret]"},
			{throttled(""), fault.KindUnavailable, "too many"},
		} {
			b, _ := scripted(t, test.answer)
			err := post(t.Context(), b)
			require.ErrorContains(t, err, test.text)
			assert.Equal(t, test.kind, fault.KindOf(err), err)
			assert.NotRegexp(t, testToken+"|[\n\x1b]", err.Error())
		}
	})
}

func TestSettings(t *testing.T) {
	for _, test := range []struct{ token, key, email, url, problem string }{
		{token: testToken + "\r\n", key: "other", url: nowhere + "/"},
		{key: testToken, email: "a@example.com", url: nowhere},
		{url: nowhere, problem: "no credentials"},
		{key: testToken, url: nowhere, problem: emailVariable},
		{token: "Bearer " + testToken, url: nowhere, problem: "the value alone"},
		{token: testToken, url: "http://api.invalid", problem: "plain HTTP"},
		{token: testToken, url: "https://me:" + testToken + "@api.invalid", problem: "no user"},
		{token: testToken, url: testToken, problem: "must be a URL"},
	} {
		t.Setenv(tokenVariable, test.token)
		t.Setenv(keyVariable, test.key)
		t.Setenv(emailVariable, test.email)
		t.Setenv(baseURLVariable, test.url)
		found, err := accessFromEnvironment() // This makes no client, so nothing can be sent.
		if test.problem == "" {
			require.NoError(t, err)
			assert.Equal(t, []string{nowhere, testToken, test.email}, []string{found.baseURL.String(), found.secret, found.email})
			continue
		}
		require.ErrorContains(t, err, test.problem)
		assert.Equal(t, fault.KindUsage, fault.KindOf(err))
		assert.NotContains(t, err.Error(), testToken)
	}
}

func FuzzAnyReplyGivesAListingOrOneLine(f *testing.F) {
	f.Add(uint16(0), "", page(1, address("1", "www", "192.0.2.1", 60)).body)
	f.Add(uint16(229), "300", refusal(429, 971, "Please wait").body)
	f.Add(uint16(200), "Fri, 31 Dec 1999 23:59:59 GMT", refusal(400, 1004, "No").body)
	f.Fuzz(func(t *testing.T, status uint16, retryAfter, body string) {
		b, _ := scripted(t, oneZone, answer{status: 200 + int(status%400), header: http.Header{"Retry-After": {retryAfter}}, body: body})
		b.client.patience = 0
		listing, err := b.List(t.Context(), testZone)
		if err != nil {
			require.Zero(t, listing)
			require.NotContains(t, err.Error(), "\n")
		}
	})
}
