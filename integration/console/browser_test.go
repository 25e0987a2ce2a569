package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/chromium"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var screenshots = flag.String("screenshots", "", "write a picture of each screen into this `directory`")

var (
	firstTab   context.Context
	chromiumMu sync.Mutex
)

// sharedChromium returns the context of the package's browser.
func sharedChromium(t *testing.T) context.Context {
	t.Helper()
	path := stacktest.Tool(t, "chromium", "chromium")
	chromiumMu.Lock()
	defer chromiumMu.Unlock()
	if firstTab != nil {
		return firstTab
	}
	ctx, stop, err := chromium.Start(context.WithoutCancel(t.Context()), path, stacktest.SharedDir(t))
	require.NoError(t, err)
	stacktest.AtExit(stop)
	firstTab = ctx
	return ctx
}

// browser is a window of Chromium, with cookies of its own. Selectors are CSS.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mu sync.Mutex
	// faults has the script's exceptions, and what the content security policy has blocked.
	faults []string
}

// browser opens a window that is logged in as the visitor is.
func (c *visitor) browser() *browser {
	c.t.Helper()
	b := &browser{t: c.t, origin: c.origin}
	ctx, closeWindow := chromedp.NewContext(sharedChromium(c.t), chromedp.WithNewBrowserContext(), chromedp.WithListener(b.noteFault))
	c.t.Cleanup(closeWindow)
	require.NoError(c.t, chromedp.Do(ctx))
	b.ctx = ctx
	for _, cookie := range c.cookies() {
		params := network.SetCookieParams{Name: cookie.Name, Value: cookie.Value, URL: c.origin, HTTPOnly: new(true)}
		_, err := chromedp.Call(ctx, network.SetCookie, params)
		require.NoError(c.t, err)
	}
	b.emulate(desktopWidth, "light")
	return b
}

func (b *browser) noteFault(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprint(event.ExceptionDetails.Text, event.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if strings.Contains(event.Entry.Text, "Content Security Policy") {
			b.faults = append(b.faults, event.Entry.Text)
		}
	}
}

// result carries out an action that has a value.
func result[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return value
}

func (b *browser) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	result(b, chromedp.Steps(actions...))
}

// navigate carries out an action that leads to another page, and waits for that.
func (b *browser) navigate(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, action)
	require.NoError(b.t, err)
}

// open takes a path, or a whole URL.
func (b *browser) open(path string) {
	b.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = b.origin + path
	}
	b.run(chromedp.Navigate(path))
}

// eval returns the value of a script's expression, as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return result(b, chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise))
}

// fill replaces what a field has, or chooses the option with that value.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.run(chromedp.Focus(chromedp.CSS(selector)))
	b.eval(fmt.Sprintf(`(e => { e.value = %q; e.dispatchEvent(new Event("input", {bubbles: true})) })(document.activeElement)`, text))
}

// press types keys, such as "\t", into whatever has the focus.
func (b *browser) press(keys string) {
	b.t.Helper()
	b.run(chromedp.KeyEvent(keys))
}

// click is for what stays on the page, and follow for what leads to another.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.run(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) follow(selector string) {
	b.t.Helper()
	b.navigate(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) waitText(selector, text string) {
	b.t.Helper()
	stacktest.Eventually(b.t, fmt.Sprintf("%q in %s", text, selector), func() error {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector)))
		if err == nil && !strings.Contains(shown, text) {
			err = fmt.Errorf("it has %q", shown)
		}
		return err
	})
}

const desktopWidth, phoneWidth = 1280, 390

func (b *browser) emulate(width int64, scheme string) {
	b.t.Helper()
	b.run(chromedp.EmulateViewport(width, 800))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	require.NoError(b.t, err)
}

const seriousFindings = `axe.run({resultTypes: ["violations"]}).then(found => found.violations
	.filter(v => v.impact === "serious" || v.impact === "critical")
	.map(v => v.id + ": " + v.nodes.slice(0, 3).map(n => n.html + " " + n.failureSummary).join("; ")).join("\n"))`

// inspect checks the page on a phone in the dark, and on a desktop in the light: axe-core finds nothing serious, nothing is
// wider than the screen, and no script or style has failed. With -screenshots it writes NAME-phone.png and NAME-desktop.png.
func (b *browser) inspect(name string) {
	b.t.Helper()
	if b.eval("typeof axe") == "undefined" {
		result(b, chromedp.Evaluate[bool](nodeModule(b.t, "axe-core/axe.min.js")+";true"))
	}
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "dark", phoneWidth}, {"desktop", "light", desktopWidth}} {
		b.emulate(screen.width, screen.scheme)
		if *screenshots != "" {
			require.NoError(b.t, os.MkdirAll(*screenshots, 0o750))
			picture := result(b, chromedp.FullScreenshot(100))
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+".png"), picture, 0o600))
		}
		assert.Empty(b.t, b.eval(seriousFindings), "axe-core, of %s on a %s", name, screen.name)
		overflow := b.eval("document.documentElement.scrollWidth - document.documentElement.clientWidth")
		assert.Equal(b.t, "0", overflow, "%s is wider than a %s, by pixels", name, screen.name)
	}
	assert.Empty(b.t, b.takeFaults(), name)
}

func (b *browser) takeFaults() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	faults := b.faults
	b.faults = nil
	return faults
}
