package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// Client calls the server that has DataDir.
type Client struct{ DataDir string }

// Backup calls keep with all zones as of one moment. next returns the file of each in turn.
func (c Client) Backup(ctx context.Context, keep func(at time.Time, zones []store.Info, next func() ([]byte, error)) error) error {
	return c.call(ctx, request{Verb: verbBackup}, nil, func(r reply, in *json.Decoder) error {
		return keep(r.At, r.Zones, func() ([]byte, error) {
			var f File
			if err := in.Decode(&f); err != nil {
				return nil, cutOff(ctx, err)
			}
			return f.Text, nil
		})
	})
}

// Restoration is what to restore.
type Restoration struct {
	Zones []store.Info
	// File is called for the index of each zone.
	File func(int) (File, error)
	// All says that the zones are the whole backup.
	All bool
}

// Restore changes nothing unless every file can be read.
func (c Client) Restore(ctx context.Context, what Restoration, o restore.Options) (Result, error) {
	req := request{Verb: verbRestore, Zones: what.Zones, Options: o}
	if what.All {
		req.Verb = verbRestoreAll
	}
	r, err := c.ask(ctx, req, what.File)
	return r.Result, err
}

// StartEmpty has the server serve the pools that it holds back.
func (c Client) StartEmpty(ctx context.Context, serialGap uint32) ([]restore.Takeover, error) {
	r, err := c.ask(ctx, request{Verb: verbStartEmpty, Options: restore.Options{SerialGap: serialGap}}, nil)
	return r.Takeovers, err
}

// Deleted lists what Undelete can bring back. Of several lives of a zone, the newest is last.
func (c Client) Deleted(ctx context.Context) ([]Deleted, error) {
	r, err := c.ask(ctx, request{Verb: verbDeleted}, nil)
	return r.Deleted, err
}

// Undelete is Restore from the kept records of deleted zones.
func (c Client) Undelete(ctx context.Context, zones []store.Info, o restore.Options) ([]restore.Outcome, error) {
	r, err := c.ask(ctx, request{Verb: verbUndelete, Zones: zones, Options: o}, nil)
	return r.Outcomes, err
}

// Purge drops the kept records of deleted zones for good, and returns when their disk is free.
func (c Client) Purge(ctx context.Context, zones []store.Info) error {
	_, err := c.ask(ctx, request{Verb: verbPurge, Zones: zones}, nil)
	return err
}

func (c Client) ask(ctx context.Context, req request, file func(int) (File, error)) (answer reply, err error) {
	err = c.call(ctx, req, file, func(r reply, _ *json.Decoder) error {
		answer = r
		return nil
	})
	return answer, err
}

func (c Client) call(ctx context.Context, req request, file func(int) (File, error), take func(reply, *json.Decoder) error) error {
	conn, err := dial(c.DataDir)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	in, out := json.NewDecoder(conn), json.NewEncoder(conn)
	req.Version = version
	// A write fails when the server has stopped reading, and then its reply says why.
	unsent := out.Encode(req)
	for i := 0; file != nil && i < len(req.Zones) && unsent == nil; i++ {
		f, err := file(i)
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		unsent = out.Encode(f)
	}
	_ = conn.CloseWrite()
	var r reply
	if err := in.Decode(&r); err != nil {
		return cutOff(ctx, err)
	}
	if r.Error != "" {
		return errors.New(r.Error)
	}
	return take(r, in)
}

func cutOff(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted: it is safe to run the command again")
	}
	return fmt.Errorf("the server did not finish its answer: see its log, and run the command again (%w)", err)
}
