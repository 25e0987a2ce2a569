// Package console serves the console: it listens, guards each request, finds the visitor's login, and hands the request
// to a view. Package login has the ways in, package web what views are made of, and each other package a group of views.
package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/login"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	readTimeout    = time.Minute
	idleTimeout    = time.Minute
	// workTimeout is how long a request may wait for OpenBao and the DNS server.
	workTimeout = 2 * time.Minute
)

// Options say where the console listens, and for whom.
type Options struct {
	// Port is that of a personal console, on loopback. 0 takes a free one.
	Port uint16
	// Listen is the address of a shared console. If it is empty the console is personal, and the fields below it are unused.
	Listen          string
	TLSCert, TLSKey string
	// URL is how browsers reach it, if that is not by a name in its certificate.
	URL string
	// Logins has entries for login.ParseMethods.
	Logins   []string
	OIDCRole string

	// Announce gets the URL to open. A personal console calls it again with a new link whenever one has been used.
	Announce func(url string)
	// Log gets a line for each login and each fault. Several goroutines may call it at once.
	Log func(format string, args ...any)
}

// Run serves the console until ctx ends, and then gives back the tokens that it got.
func Run(ctx context.Context, own settings.Settings, options Options) error {
	if options.Listen == "" {
		return runPersonal(ctx, own, options)
	}
	return runShared(ctx, own, options)
}

func runPersonal(ctx context.Context, own settings.Settings, options Options) error {
	listeners, err := listenOnLoopback(ctx, options.Port)
	if err != nil {
		return err
	}
	defer closeAll(listeners)

	// A page tries once, and says what is wrong. A key file would stand for every tenant, and the zones for one.
	own.Timeout, own.KeyFile, own.Zones = 0, "", nil
	visits := login.NewVisits(false)
	link, err := login.NewLink(ctx, visits, own, func(path string) { options.Announce("http://" + listeners[0].Addr().String() + path) })
	if errors.Is(err, login.ErrEnded) {
		return fault.Refused("%w: log in again", err)
	}
	if err != nil {
		return err
	}
	defer link.Close(context.WithoutCancel(ctx))

	isOwnHost := func(host string) bool { return host == link.Host() || isLoopback(host) }
	r := &router{visits: visits, isOwnHost: isOwnHost, log: options.Log}
	link.Announce()
	return serve(ctx, r.handler(link.Routes()), visits, listeners)
}

func runShared(ctx context.Context, host settings.Settings, options Options) error {
	methods, err := login.ParseMethods(options.Logins)
	if err != nil {
		return err
	}
	address, err := newSharedAddress(options)
	if err != nil {
		return err
	}
	visits := login.NewVisits(address.scheme() == "https")
	shared, err := login.NewShared(visits, host, login.SharedOptions{
		Methods: methods, OIDCRole: options.OIDCRole, Origin: address.origin, Peer: address.peer, Log: options.Log,
	})
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.Listen)
	if err != nil {
		return fault.Usage("--listen: %w", err)
	}
	if address.certificate != nil {
		listener = tls.NewListener(limitConnections(listener, maxConnectionsPerSource), &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: address.certificate.GetCertificate,
		})
	} else {
		listener = limitConnections(listener, maxConnections) // On loopback, all come from one source.
	}

	announced := address.public
	if announced == nil {
		announced = &url.URL{Scheme: address.scheme(), Host: listener.Addr().String()}
	}
	options.Announce(announced.String() + "/")
	r := &router{visits: visits, isOwnHost: address.isOwnHost, log: options.Log}
	return serve(ctx, r.handler(shared.Routes()), visits, []net.Listener{listener})
}

func serve(ctx context.Context, handler http.Handler, visits *login.Visits, listeners []net.Listener) error {
	defer visits.Close()
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: readTimeout + workTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.New(io.Discard, "", 0), // Any stranger could fill the log with failed handshakes.
	}
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { failed <- server.Serve(listener) }()
	}
	sweep := time.NewTicker(time.Minute)
	defer sweep.Stop()
	for {
		select {
		case now := <-sweep.C:
			visits.Sweep(now)
		case err := <-failed:
			return errors.Join(fmt.Errorf("the console cannot go on listening: %w", err), server.Close())
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			_ = server.Shutdown(grace) // Close ends what is left.
			cancel()
			return server.Close()
		}
	}
}
