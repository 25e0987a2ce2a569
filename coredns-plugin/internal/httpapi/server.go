package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/connlimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/internal/tlsfiles"
)

const (
	maxConnections = 1024
	maxHeaderBytes = 16 << 10

	// A client has headerTimeout for the TLS handshake and again for a request's headers, and readTimeout for the whole
	// request. writeTimeout is enough for the largest zone.
	headerTimeout = 5 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = 2 * time.Minute
	idleTimeout   = time.Minute

	// closeTimeout is how long the requests under way may hold up a stop.
	closeTimeout = 2 * time.Second
)

// Route is where a listener's requests go. A reload makes a new one.
type Route struct {
	Core  *intake.Intake
	Peers *peers.Peers
	// Certificate is nil for plain HTTP.
	Certificate *tlsfiles.Pair
}

// serving is a Route that is in force.
type serving struct {
	handler http.Handler
	tls     *tls.Config // nil for plain HTTP
}

// Server is a bound address, which outlives reloads. Serve and Close must not run at once.
//
// It speaks HTTP/1.1 alone, so a connection has one request at a time, and the limit on connections bounds those too.
type Server struct {
	socket   net.Listener
	http     *http.Server
	log      serverlog.Logger
	current  atomic.Pointer[serving]
	failures failures

	open        connlimit.Table
	places      sync.Map // the *connlimit.Conn of each open net.Conn
	sheddingLog rate.Sometimes
}

// Listen binds an address. Clients wait until Serve is called.
func Listen(address string, logger serverlog.Logger) (*Server, error) {
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{
		socket: socket, log: logger, open: connlimit.Table{Limit: maxConnections}, sheddingLog: rate.Sometimes{Interval: time.Minute},
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.current.Load().handler.ServeHTTP(w, r) }),
		ConnState:         s.track,
		ErrorLog:          log.New(&faultLog{log: logger, everyMinute: rate.Sometimes{Interval: time.Minute}}, "", 0),
		MaxHeaderBytes:    maxHeaderBytes - 4096, // net/http adds this much.
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	return s, nil
}

// Serve sends all further requests to a route. The first call starts accepting connections.
func (s *Server) Serve(route Route) {
	next := &serving{handler: (&api{core: route.Core, peers: route.Peers, failures: &s.failures}).routes()}
	scheme := "http"
	if route.Certificate != nil {
		next.tls = &tls.Config{GetCertificate: route.Certificate.GetCertificate, MinVersion: tls.VersionTLS12}
		scheme = "https"
	}
	before := s.current.Swap(next)
	switch {
	case before == nil:
		go s.accept()
	case (before.tls == nil) != (next.tls == nil):
		s.open.CloseAll() // No client goes on sending its secret in the clear.
	default:
		return
	}
	s.log.Infof("the HTTP API listens on %s://%s", scheme, s.socket.Addr())
}

func (s *Server) accept() {
	err := s.http.Serve(listener{s.socket, &s.current})
	if !errors.Is(err, http.ErrServerClosed) {
		s.log.Errorf("the HTTP API has stopped: %v: restart the server", err)
	}
}

// Close gives up the address, and gives the requests under way a moment to end.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = s.http.Shutdown(ctx) // What is left at the timeout is closed below.
	_ = s.socket.Close()     // Shutdown knows the socket only if it has been served.
	s.open.CloseAll()
}

// track keeps the connections within their limit.
func (s *Server) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.admit(conn)
		return
	}
	stored, _ := s.places.Load(conn)
	place, known := stored.(*connlimit.Conn)
	switch {
	case !known:
	case state == http.StateClosed:
		s.places.Delete(conn)
		s.open.Remove(place)
	default:
		place.Touch()
	}
}

func (s *Server) admit(conn net.Conn) {
	socket := conn
	if secure, ok := conn.(*tls.Conn); ok {
		socket = secure.NetConn() // Closing the TLS layer would wait for the client.
	}
	place, evicted := s.open.Add(socket, networkOf(sourceOf(conn.RemoteAddr().String())).Addr())
	s.places.Store(conn, place)
	if evicted != nil {
		metrics.ShedHTTPConnections.Inc()
		s.sheddingLog.Do(func() {
			s.log.Warningf("closing HTTP connections from %s, which has too many: slow that client down, or block it "+
				"(logged at most once a minute)", evicted.Source)
		})
	}
}

// listener gives each new connection the TLS of the route in force, if that has any.
type listener struct {
	net.Listener
	current *atomic.Pointer[serving]
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if config := l.current.Load().tls; err == nil && config != nil {
		return tls.Server(conn, config), nil
	}
	return conn, err
}

// faultLog takes net/http's complaints, such as of a failed handshake, which anyone can cause.
type faultLog struct {
	log         serverlog.Logger
	everyMinute rate.Sometimes
}

func (f *faultLog) Write(line []byte) (int, error) {
	f.everyMinute.Do(func() { f.log.Warningf("%q (logged at most once a minute)", strings.TrimSpace(string(line))) })
	return len(line), nil
}
