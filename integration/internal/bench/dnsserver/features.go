package dnsserver

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Feature is one of CoreDNS's plugins, and a peer's own equivalent of it.
type Feature string

const (
	// ACL allows queries from two networks that are not in use and from 127.0.0.1, and from nowhere else.
	ACL Feature = "acl"
	// QueryLog writes a line for each query to a file, in the server's default format.
	QueryLog Feature = "log"
	// Dnstap sends each query and each response, whole, to a collector.
	Dnstap Feature = "dnstap"
)

// features is how one kind of server is given a Feature.
type features struct {
	// file is the configuration, in which a feature's lines take the place of anchor.
	file, anchor string
	// In these, SOCKET stands for the collector's path. before goes at the start of the file.
	lines, before map[Feature]string
	// logFile is where QueryLog writes, and logMark is in the line of each query that dnsperf asks.
	logFile, logMark string
}

var (
	ourFeatures = features{
		logFile: "coredns.log", logMark: `"A IN `,
		lines: map[Feature]string{
			ACL:      "acl {\nallow net 192.0.2.0/24 198.51.100.0/24 127.0.0.1\nblock\n}",
			QueryLog: "log",
			Dnstap:   "dnstap SOCKET full",
		},
	}
	bindFeatures = features{
		file: "named.conf", anchor: "querylog no;", logFile: "queries.log", logMark: " query: ",
		lines: map[Feature]string{
			ACL:      "querylog no; allow-query { 192.0.2.0/24; 198.51.100.0/24; 127.0.0.1; };",
			QueryLog: "querylog yes;",
			Dnstap:   `querylog no; dnstap { client; auth; }; dnstap-output unix "SOCKET";`,
		},
		before: map[Feature]string{
			QueryLog: `logging { channel queries { file "queries.log"; buffered yes; }; category queries { queries; }; };` + "\n",
		},
	}
	knotFeatures = features{
		file: "knot.conf", anchor: "  - id: default\n",
		lines: map[Feature]string{
			ACL:    "  - id: default\n    global-module: mod-queryacl/bench\n",
			Dnstap: "  - id: default\n    global-module: mod-dnstap/bench\n",
		},
		before: map[Feature]string{
			ACL:    "mod-queryacl:\n  - id: bench\n    address: [192.0.2.0/24, 198.51.100.0/24, 127.0.0.1]\n",
			Dnstap: "mod-dnstap:\n  - id: bench\n    sink: \"unix:SOCKET\"\n",
		},
	}
	powerDNSFeatures = features{
		file: "pdns.conf", anchor: "disable-syslog=yes\n", logFile: "server.log", logMark: " wants '",
		lines: map[Feature]string{QueryLog: "disable-syslog=yes\nlog-dns-queries=yes\nloglevel=5\n"},
	}
)

// Has reports whether the server has an equivalent of the feature.
func (s *Server) Has(f Feature) bool { return s.features.lines[f] != "" }

// RestartWith restarts the server with a feature that it Has, in the place of any earlier one. socket is for Dnstap.
func (s *Server) RestartWith(ctx context.Context, f Feature, socket string) error {
	s.Process.Stop()
	if s.features.logFile != "" { // A start reads the whole log, and that of queries is large.
		if err := os.RemoveAll(filepath.Join(s.dir, s.features.logFile)); err != nil {
			return err
		}
	}
	fill := strings.NewReplacer("SOCKET", socket).Replace
	if err := s.configureFeature(fill(s.features.before[f]), fill(s.features.lines[f])); err != nil {
		return err
	}
	_, err := s.Restart(ctx)
	return err
}

// featureConfigurer returns the configureFeature of ours.
func (o *Ours) featureConfigurer() func(before, lines string) error {
	plain := o.CoreDNS.Config.Block
	return func(_, lines string) error {
		o.CoreDNS.Config.Block = slices.Concat(plain, []string{lines})
		return nil
	}
}

// featureConfigurer returns the configureFeature of a peer.
func (s *Server) featureConfigurer() func(before, lines string) error {
	path := filepath.Join(s.dir, s.features.file)
	plain := sync.OnceValues(func() ([]byte, error) { return os.ReadFile(path) })
	return func(before, lines string) error {
		conf, err := plain()
		if err != nil {
			return err
		}
		if i := slices.Index(s.command, "-g"); i >= 0 { // That flag has BIND ignore its logging statement.
			s.command = slices.Replace(s.command, i, i+1, "-f", "-L", "server.log")
		}
		return stack.WriteFile(path, before+strings.Replace(string(conf), s.features.anchor, lines, 1))
	}
}

// LoggedQueries counts the lines that QueryLog has written since the server's start.
func (s *Server) LoggedQueries() (int, error) {
	file, err := os.Open(filepath.Join(s.dir, s.features.logFile))
	if err != nil {
		return 0, fmt.Errorf("the query log: %w", err)
	}
	defer file.Close()
	count, mark := 0, []byte(s.features.logMark)
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), mark) {
			count++
		}
	}
	return count, lines.Err()
}
