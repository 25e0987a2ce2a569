package tenantzone

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/authority"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/control"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/etcdstore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// dataDir is an open data_dir. It passes from one backend to the next, so that a reload closes and loses nothing.
type dataDir struct {
	*authority.Authority
	store       store.Store
	etcd        etcdstore.Config
	cache       *feedcache.Cache
	persistKeys bool
	stopControl func()

	users  int
	client *openbao.Client // of the active backend
}

// openDirs is guarded by caddyhook, which calls Open, Activate and Close one at a time.
var openDirs = map[string]*dataDir{}

func openRecords(s settings) (store.Store, error) {
	local, err := pebblestore.Open(vfs.Default, filepath.Join(s.dataDir, "records"), log.Errorf)
	if err != nil || s.etcd.Endpoints == "" {
		return local, err
	}
	shared, err := etcdstore.Open(s.etcd, local, log)
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return shared, nil
}

func openDataDir(s settings) (*dataDir, error) {
	path, persistKeys := s.dataDir, s.persistKeys
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	cache, err := feedcache.Open(path, persistKeys)
	if err != nil {
		return nil, err
	}
	records, err := openRecords(s)
	if err != nil {
		return nil, errors.Join(err, cache.Close())
	}
	a, err := authority.Open(authority.Config{Store: records, Cache: cache, Log: log, Now: time.Now})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("loading %s: %w", path, err), records.Close(), cache.Close())
	}
	go debug.FreeOSMemory() // loading leaves as much garbage as it does records
	return &dataDir{Authority: a, store: records, etcd: s.etcd, cache: cache, persistKeys: persistKeys}, nil
}

// backend is the plugin as one reading of the Corefile sets it up. It implements caddyhook.Backend.
type backend struct {
	*intake.Intake // Open sets it.

	settings settings
	dir      *dataDir
	client   *openbao.Client
	http     *httpUse // nil without the http property
	opened   atomic.Pointer[authority.Authority]
	// active is set once the engine has had its chance to say that the store is behind. No request is answered before.
	active atomic.Bool
}

func (b *backend) Open() (err error) {
	s := b.settings
	b.client, err = openbao.New(s.openbao, s.mount)
	if err != nil {
		return err
	}
	b.http, err = s.http.open()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			b.http.release()
		}
	}()
	b.dir = openDirs[s.dataDir]
	if b.dir == nil {
		b.dir, err = openDataDir(s)
		if err != nil {
			return err
		}
		openDirs[s.dataDir] = b.dir
		b.dir.stopControl = control.Serve(s.dataDir, b.dir.Restorer, log)
	} else if b.dir.persistKeys != s.persistKeys || b.dir.etcd != s.etcd {
		return errors.New("the etcd settings and persist_keys cannot change in a reload: restart the server")
	}
	b.dir.users++
	b.Intake = b.dir.Intake
	b.opened.Store(b.dir.Authority)
	return nil
}

func (b *backend) Activate() {
	if old := b.dir.client; old != nil {
		b.dir.Stop()
		b.client.Inherit(old)
	}
	b.dir.client = b.client
	metrics.ReportPools(b.dir.Provisioner.Measure)
	b.dir.Follow(strings.Fields(b.settings.pools), func(pool string) poller.Source {
		return poller.FromOpenBao(b.client.Client, pool, introduce(b.settings.dataDir))
	}, b.settings.refresh)
	b.http.serve(b.dir.Authority)
	b.active.Store(true)
}

func (b *backend) Close() {
	defer b.client.CloseIdleConnections()
	b.http.release()
	b.dir.users--
	if b.dir.users > 0 {
		return
	}
	delete(openDirs, b.settings.dataDir)
	b.dir.stopControl()
	b.dir.Stop()
	if err := errors.Join(b.dir.store.Close(), b.dir.cache.Close()); err != nil {
		log.Errorf("closing %s: %v", b.settings.dataDir, err)
	}
}

func (b *backend) Find(name dnsname.Name, qtype uint16, source netip.Addr) *zone.Zone {
	by := views.Asker{Source: source}
	if qtype == dns.TypeSOA && b.dir.Views.MayBeInNewZone(name, by) {
		return nil
	}
	return b.dir.Views.FindFor(name, qtype, by)
}
