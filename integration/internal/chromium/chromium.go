// Package chromium starts a headless browser that reaches only loopback, for the console's tests and its benchmark.
package chromium

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp"
)

// Start runs the program at path, with its files in the folder home. The context is that of its first tab.
func Start(ctx context.Context, path, home string) (tab context.Context, stop func(), err error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.UserDataDir(filepath.Join(home, "profile")), chromedp.Env("HOME="+home),
		chromedp.StartTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // It does not start as root otherwise.
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"))
	allocator, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	tab, closeBrowser := chromedp.NewContext(allocator)
	stop = func() {
		closeBrowser()
		stopProcess()
	}
	if err := chromedp.Do(tab); err != nil {
		stop()
		return nil, nil, err
	}
	return tab, stop, nil
}
