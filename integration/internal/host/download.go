package host

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// A download has no overall deadline, so a slow link finishes. These two let
// an offline machine move on to the next source.
const (
	connectTimeout = 5 * time.Second // includes the name lookup
	stallTimeout   = 15 * time.Second
)

// download copies at most limit bytes from u to w. It gives up when nothing
// has arrived for the length of patience.
func download(ctx context.Context, w io.Writer, u *url.URL, limit int64, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing arrived for %s", patience)) })
	defer watchdog.Stop()

	client := http.Client{Transport: &http.Transport{
		Proxy:              http.ProxyFromEnvironment,
		DialContext:        (&net.Dialer{Timeout: connectTimeout}).DialContext,
		DisableKeepAlives:  true,
		DisableCompression: true, // some servers label a .tar.gz as gzip-encoded
	}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), http.NoBody)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d %s", u.Redacted(), resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	n, err := io.Copy(w, io.LimitReader(watchedReader{resp.Body, watchdog, patience}, limit+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", u.Redacted(), err)
	}
	if n > limit {
		return fmt.Errorf("%s is larger than the limit of %d bytes", u.Redacted(), limit)
	}
	return nil
}

// watchedReader winds the watchdog before each read.
type watchedReader struct {
	body     io.Reader
	watchdog *time.Timer
	patience time.Duration
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.patience)
	return r.body.Read(p)
}
