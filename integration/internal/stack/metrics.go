package stack

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// PollResult is how a poll of the feed ended.
type PollResult string

// The values of the poll counter's result label.
const (
	PollOK     PollResult = "ok"
	PollFailed PollResult = "error"
)

// Labels selects the series that have all of these labels.
type Labels map[string]string

// MetricsAddr is where Prometheus scrapes the server.
func (c *CoreDNS) MetricsAddr() netip.AddrPort { return c.metrics.V4() }

// MetricsText is the server's whole answer to a Prometheus scrape.
func (c *CoreDNS) MetricsText(ctx context.Context) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.MetricsAddr().String()+"/metrics", nil)
	if err != nil {
		return "", err
	}
	req.Close = true // a reload replaces the listener
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("scraping CoreDNS: %s", resp.Status)
	}
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

// Metric is the sum of the selected series of a counter or gauge, or of a summary's counts; 0 if there is none.
func (c *CoreDNS) Metric(ctx context.Context, name string, labels Labels) (float64, error) {
	text, err := c.MetricsText(ctx)
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return 0, err
	}
	var sum float64
	for _, series := range families[name].GetMetric() {
		matched := 0
		for _, label := range series.GetLabel() {
			if want, ok := labels[label.GetName()]; ok && want == label.GetValue() {
				matched++
			}
		}
		if matched == len(labels) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetSummary().GetSampleCount())
		}
	}
	return sum, nil
}

// Polls is how many polls have ended with a result since the process started.
func (c *CoreDNS) Polls(ctx context.Context, result PollResult) (int, error) {
	count, err := c.Metric(ctx, "coredns_tenantzone_feed_polls_total", Labels{"result": string(result)})
	return int(count), err
}

// WaitFirstPoll returns once this process has read the feed.
func (c *CoreDNS) WaitFirstPoll(ctx context.Context) error { return c.waitPollCount(ctx, PollOK, 1) }

// WaitPolls returns once n more polls have ended with a result. One may be under way already, so it takes two to be
// sure of one that began after the call.
func (c *CoreDNS) WaitPolls(ctx context.Context, result PollResult, n int) error {
	before, err := c.Polls(ctx, result)
	if err != nil {
		return err
	}
	return c.waitPollCount(ctx, result, before+n)
}

func (c *CoreDNS) waitPollCount(ctx context.Context, result PollResult, want int) error {
	return c.Process.WaitFor(ctx, fmt.Sprintf("%d polls with result %q", want, result), func(ctx context.Context) error {
		count, err := c.Polls(ctx, result)
		if err == nil && count < want {
			return fmt.Errorf("there were %d", count)
		}
		return err
	})
}
