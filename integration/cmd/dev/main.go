// Dev is the program behind `make dev` and `make demo`. It starts the whole stack on loopback, shows a tenant getting
// a name and a certificate, and stays up until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	exit := flag.Bool("exit", false, "stop everything and exit after the tour")
	dir := flag.String("dir", "", "where to keep state, emptied at each start (default: .dev in the source tree)")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "dev: unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}

	// The signals stay caught while the servers stop, so that a second Ctrl-C does not cut that short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *dir, *exit)
	interrupted := ctx.Err() != nil
	stop()

	switch {
	case err == nil:
	case interrupted:
		fmt.Fprintln(os.Stderr, "Interrupted.")
		os.Exit(130)
	default:
		fmt.Fprintln(os.Stderr, "dev:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, exit bool) error {
	state, err := claimState(dir)
	if err != nil {
		return err
	}
	d := &demo{state: state, died: make(chan error, 4)}
	defer d.close()

	if err := d.setUp(ctx); err != nil {
		return err
	}
	if err := d.tour(ctx); err != nil {
		return err
	}
	if exit {
		fmt.Println("\nThat is all. `make dev` does the same and stays up, for you to try more.")
		return nil
	}

	if err := d.startConsole(ctx); err != nil {
		return err
	}
	d.explainHowToGoOn()
	select {
	case <-ctx.Done():
		fmt.Println("\nStopping.")
		return nil
	case err := <-d.died:
		return errors.Join(err, fmt.Errorf("the logs are under %s", state.dir))
	}
}
