// Package consolebench measures how long the console's pages take to be ready in Chromium, on a large site.
package consolebench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/chromium"
)

// Part is the name of this part.
const Part = "console"

const (
	// The sizes are of the site in tenants, and of its first tenant in records. Even the quick one takes two pages.
	fullSize, quickSize = 10_000, 60
	targetMilliseconds  = 1000
)

// Settings is what a run is given.
type Settings struct {
	Report *report.Report
	// Host is the path of OpenBao or Vault, and Dir an empty folder on the disk to measure.
	Host, Dir string
	Runs      int
	// Quick makes everything tiny.
	Quick bool
}

// page is one to time. It counts only if it shows want.
type page struct{ name, path, want string }

func pagesOf(tenants []dnsload.Tenant) []page {
	size, large, last := report.Number(float64(len(tenants))), tenants[0], tenants[len(tenants)-1]
	records := "/t/" + large.Name + "/records"
	lastHost := large.Record(large.Records - 1)
	lastLabel, _, _ := strings.Cut(lastHost.Hdr.Name, ".")
	return []page{
		{"Records, of " + size, records, large.Record(0).A.String()},
		{"A search in them", records + "?q=" + lastLabel, lastHost.A.String()},
		{"Tenants, of " + size, "/site/tenants", "1–50 of " + size},
		{"A search in those", "/site/tenants?q=" + last.Name, last.Name},
		{"The fullest first", "/site/tenants?order=fullest", "1–50 of " + size},
		{"One tenant of them", "/site/tenants/" + last.Name, strings.TrimSuffix(last.Zone(), ".")},
		{"The site's status", "/site/", "Tenants " + size},
	}
}

// Run fills a site, and loads each page once for each run.
func Run(ctx context.Context, s Settings) error {
	browser, err := machine.Tool("chromium", "chromium")
	if err != nil {
		return err
	}
	size := fullSize
	if s.Quick {
		size = quickSize
	}
	s.Report.Progress("%s: onboarding %d tenants, and giving one of them as many records", Part, size)
	site := &site{tenants: dnsload.NewTenants(size, 0)}
	site.tenants[0].Records = size
	defer site.close()
	if err := site.start(ctx, s); err != nil {
		return err
	}
	tab, stop, err := chromium.Start(ctx, browser, filepath.Join(s.Dir, "chromium"))
	if err != nil {
		return err
	}
	defer stop()
	tab, cancel := context.WithTimeout(tab, 10*time.Minute)
	defer cancel()
	// The link leads to another name, at which the pages are.
	if err := chromedp.Do(tab, chromedp.Navigate(site.link), chromedp.WaitReady(chromedp.CSS("body.framed"))); err != nil {
		return err
	}
	origin, err := chromedp.Run(tab, chromedp.Evaluate[string]("location.origin"))
	if err != nil {
		return err
	}
	for _, p := range pagesOf(site.tenants) {
		times := make([]float64, s.Runs)
		for i := range times {
			if times[i], err = load(tab, origin+p.path, p.want); err != nil {
				return err
			}
		}
		s.Report.Add(report.Row{
			Section: Part, Measure: p.name + ", until ready", Unit: "ms", Target: report.AtMost(targetMilliseconds),
			Values: []report.Value{{Subject: "slowest", Number: slices.Max(times)}, {Subject: "median", Number: report.Median(times)}},
		})
	}
	return nil
}

// textOncePainted waits for the start of a second frame, by when the first has been drawn.
const textOncePainted = `new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))
	.then(() => document.querySelector("main").innerText.replace(/\s+/g, " "))`

// load returns the milliseconds from asking for a page until it has loaded and is drawn.
func load(tab context.Context, url, want string) (float64, error) {
	began := time.Now()
	if err := chromedp.Do(tab, chromedp.Navigate(url)); err != nil {
		return 0, err
	}
	text, err := chromedp.Run(tab, chromedp.Evaluate[string](textOncePainted, chromedp.EvalAwaitPromise))
	took := time.Since(began)
	if err == nil && !strings.Contains(text, want) {
		err = fmt.Errorf("%s lacks %q: it shows %.500q", url, want, text)
	}
	return took.Seconds() * 1000, err
}
