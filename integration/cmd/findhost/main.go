// Findhost prints the path of the OpenBao or Vault binary that the tests and
// the demo use, fetching one if none is installed. All else goes to standard error.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenantzone/tenantzone/integration/internal/host"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	h, err := host.Find(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "findhost:", err)
		os.Exit(1)
	}
	fmt.Println(h.Path)
}
