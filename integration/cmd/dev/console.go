package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

var consoleLink = regexp.MustCompile(`(?m)^Open (\S+)\n`)

// startConsole starts the operator's console, and prints its link. A link works once, so it prints each later one too.
func (d *demo) startConsole(ctx context.Context) error {
	cmd := exec.Command(d.state.path("bin", stack.CLIBinary), "console", "--resolver", d.dns.Addr().String())
	cmd.Dir = d.state.dir
	cmd.Env = stack.Environ("BAO_ADDR="+d.site.Host.Addr, "BAO_TOKEN="+d.site.Operator.Token())
	console, err := proc.Start(cmd, d.state.path("console.log"))
	if err != nil {
		return err
	}
	d.closers = append(d.closers, console.Stop)
	d.watch("the console", console)

	heading("The console shows the site in a browser, as the operator")
	printed := 0
	printNewLinks := func() {
		links := consoleLink.FindAllStringSubmatch(console.OwnLog(), -1)
		for ; printed < len(links); printed++ {
			fmt.Println("This link to the console works once:", links[printed][1])
		}
	}
	err = console.WaitFor(ctx, "the console's link", func(context.Context) error {
		printNewLinks()
		if printed == 0 {
			return errors.New("it is not printed yet")
		}
		return nil
	})
	if err != nil {
		return err
	}
	go func() {
		for {
			select {
			case <-console.Done():
				return
			case <-time.After(time.Second):
				printNewLinks()
			}
		}
	}()
	return nil
}
