// Package dnsperf runs DNS-OARC's dnsperf, and reads its statistics.
package dnsperf

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
)

// Result is one run.
type Result struct {
	Completed, Lost int
	// Rcodes counts the completed queries by the name of their rcode.
	Rcodes    map[string]int
	PerSecond float64
}

// Find is the program's path.
func Find() (string, error) { return machine.Tool("dnsperf", "dnsperf") }

// Mode is a transport, as dnsperf names it. The zero value is UDP.
type Mode string

// The modes. Over TCP and TLS, all the queries are pipelined on one connection.
const (
	UDP Mode = ""
	TCP Mode = "tcp"
	TLS Mode = "dot"
)

// Run asks the questions of a file over UDP with EDNS, 100 in flight: for a time, or each once if that is 0.
func Run(ctx context.Context, server netip.AddrPort, file string, length time.Duration, dnssecOK bool) (Result, error) {
	return RunOver(ctx, UDP, server, file, length, dnssecOK)
}

// RunOver is Run over any transport.
func RunOver(ctx context.Context, mode Mode, server netip.AddrPort, file string, length time.Duration, dnssecOK bool) (Result, error) {
	program, err := Find()
	if err != nil {
		return Result{}, err
	}
	args := []string{"-s", server.Addr().String(), "-p", strconv.Itoa(int(server.Port())), "-d", file, "-e", "-q", "100"}
	if mode != UDP {
		args = append(args, "-m", string(mode))
	}
	if dnssecOK {
		args = append(args, "-D", "-b", "1024") // 100 signed denials overflow a socket's default buffer.
	}
	if length > 0 {
		args = append(args, "-l", strconv.FormatFloat(length.Seconds(), 'f', 3, 64))
	}
	out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	var result Result
	if err == nil {
		result, err = parse(string(out))
	}
	if err != nil {
		return Result{}, fmt.Errorf("dnsperf: %w\n%s", err, proc.Tail(string(out)))
	}
	return result, nil
}

var (
	statistics = regexp.MustCompile(`(?s)Queries completed: +(\d{1,9}) .*Queries lost: +(\d{1,9}) .*` +
		`Response codes:([^\n]*)\n.*Queries per second: +(\d{1,9}\.\d+)\s`)
	rcodeCount = regexp.MustCompile(`(\w+) (\d{1,9}) \(`)
)

func parse(out string) (Result, error) {
	found := statistics.FindStringSubmatch(out)
	if found == nil {
		return Result{}, errors.New("it printed no statistics in the form of version 2")
	}
	// The patterns let only numbers through that fit.
	r := Result{Rcodes: map[string]int{}}
	r.Completed, _ = strconv.Atoi(found[1])
	r.Lost, _ = strconv.Atoi(found[2])
	r.PerSecond, _ = strconv.ParseFloat(found[4], 64)
	sum := 0
	for _, rcode := range rcodeCount.FindAllStringSubmatch(found[3], -1) {
		count, _ := strconv.Atoi(rcode[2])
		r.Rcodes[rcode[1]] += count
		sum += count
	}
	if r.Completed == 0 {
		return Result{}, errors.New("no query was answered")
	}
	if sum != r.Completed {
		return Result{}, fmt.Errorf("it counts %d rcodes for %d answers", sum, r.Completed)
	}
	return r, nil
}

// Check requires NXDOMAIN for one query in every oneIn and NOERROR for the others, and at most 0.1% lost.
func (r Result) Check(oneIn int) error {
	sent, missing := r.Completed+r.Lost, r.Rcodes["NXDOMAIN"]
	if r.Lost*1000 > sent {
		return fmt.Errorf("%d of %d queries were lost", r.Lost, sent)
	}
	if want := sent / oneIn; missing+r.Rcodes["NOERROR"] != r.Completed || missing > want || missing < want-r.Lost {
		return fmt.Errorf("the rcodes are %v, and should be %d NXDOMAIN and otherwise NOERROR", r.Rcodes, want)
	}
	return nil
}
