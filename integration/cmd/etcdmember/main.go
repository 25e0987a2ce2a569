// Etcdmember runs one member of an etcd cluster for the tests and the benchmark. It takes etcd's own configuration
// file, leaves every limit that the file does not name at etcd's default, and listens on loopback alone.
package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "etcdmember:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("give one argument, the configuration file")
	}
	config, err := embed.ConfigFromFile(args[0])
	if err != nil {
		return err
	}
	for _, url := range slices.Concat(config.ListenClientUrls, config.ListenClientHttpUrls, config.ListenPeerUrls,
		config.ListenMetricsUrls) {
		if addr, err := netip.ParseAddrPort(url.Host); err != nil || !addr.Addr().IsLoopback() {
			return fmt.Errorf("%s is not a loopback address and a port", url.Host)
		}
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	select {
	case err := <-member.Err():
		return err
	case <-member.Server.StopNotify():
		return errors.New("the member stopped")
	}
}
