package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A port is an address inside the sandbox that Retake listens on.
//
// Its socket is made inside and set up outside. As the owner of the sandbox's
// user namespace, Retake may bind low ports and add addresses there, so that
// nothing inside needs a capability.
type port struct {
	addr netip.AddrPort
	// to is the service behind it, or zero for the proxy.
	to service
	// name, if set, is to stand for addr in /etc/hosts.
	name string
}

// planPorts gives each service an address inside. The proxy comes last, so
// that a port picked for it is none of theirs.
func planPorts(proxy int, services []service) []port {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	var ports []port
	var names []string
	add := func(addr netip.Addr, s service, name string) {
		p := port{netip.AddrPortFrom(addr, s.port), s, name}
		if !slices.ContainsFunc(ports, func(q port) bool { return q.addr == p.addr }) {
			ports = append(ports, p)
		}
	}
	for _, s := range services {
		addr, err := netip.ParseAddr(s.host)
		switch {
		case s.host == "localhost" || addr.IsUnspecified():
			add(loopback, s, "")
			if hasIPv6() {
				add(netip.IPv6Loopback(), s, "")
			}
		case err == nil:
			add(addr.Unmap(), s, "")
		default:
			if !slices.Contains(names, s.host) {
				names = append(names, s.host)
			}
			add(netip.AddrFrom4([4]byte{127, 77, 0, byte(slices.Index(names, s.host) + 1)}), s, s.host)
		}
	}
	return append(ports, port{addr: netip.AddrPortFrom(loopback, uint16(proxy))})
}

// hasIPv6 reports whether a new network namespace gets the address ::1.
func hasIPv6() bool {
	addresses, _ := os.ReadFile("/proc/net/if_inet6")
	return len(addresses) > 0
}

// hostsFile returns /etc/hosts with the names of ports in front, or nil if none has one.
func hostsFile(ports []port) []byte {
	var hosts []byte
	var names []string
	for _, p := range ports {
		if p.name != "" && !slices.Contains(names, p.name) {
			hosts, names = fmt.Appendf(hosts, "%s %s\n", p.addr.Addr(), p.name), append(names, p.name)
		}
	}
	if hosts == nil {
		return nil
	}
	original, _ := os.ReadFile("/etc/hosts")
	for line := range strings.Lines(string(original)) {
		fields := slices.DeleteFunc(strings.Fields(line), func(f string) bool { return slices.Contains(names, strings.ToLower(f)) })
		hosts = fmt.Appendln(hosts, strings.Join(fields, " "))
	}
	return hosts
}

// families spells the kind of socket that each port needs, for makeSockets.
func families(ports []port) string {
	var b strings.Builder
	for _, p := range ports {
		if p.addr.Addr().Is4() {
			b.WriteByte('4')
		} else {
			b.WriteByte('6')
		}
	}
	return b.String()
}

func makeSockets(families string) ([]*os.File, error) {
	var sockets []*os.File
	for _, f := range families {
		family := unix.AF_INET
		if f == '6' {
			family = unix.AF_INET6
		}
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("make an IPv%c socket: %w", f, err)
		}
		sockets = append(sockets, os.NewFile(uintptr(fd), "socket"))
	}
	return sockets, nil
}

// listenInside listens on each port with its socket, and relays the services.
func (b *Box) listenInside(ctx context.Context, ports []port, sockets []*os.File) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var relays sync.WaitGroup
	b.onClose(func() error {
		cancel()
		relays.Wait()
		return nil
	})
	for i, p := range ports {
		l, err := listen(sockets[i], p.addr, i)
		isProxy := p.to == service{}
		switch {
		case err != nil && isProxy:
			return fmt.Errorf("open the proxy's port %d in the sandbox: %w", p.addr.Port(), err)
		case err != nil:
			return fmt.Errorf("--allow %s: %w; --network opens everything", p.to, err)
		case isProxy:
			b.listener = l
		default:
			relays.Go(func() {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					relays.Go(func() { relay(ctx, conn, p.to) })
				}
			})
		}
		b.onClose(l.Close)
	}
	return nil
}

func listen(socket *os.File, at netip.AddrPort, n int) (net.Listener, error) {
	fd, addr := int(socket.Fd()), at.Addr()
	if !addr.IsLoopback() {
		if err := addAddress(fd, addr, n); err != nil && !errors.Is(err, unix.EEXIST) {
			return nil, fmt.Errorf("give the sandbox the address %s: %w", addr, err)
		}
		// A new IPv6 address takes a moment to be usable.
		if err := unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1); err != nil {
			return nil, err
		}
	}
	var local unix.Sockaddr = &unix.SockaddrInet6{Addr: addr.As16(), Port: int(at.Port())}
	if addr.Is4() {
		local = &unix.SockaddrInet4{Addr: addr.As4(), Port: int(at.Port())}
	}
	if err := unix.Bind(fd, local); err != nil {
		return nil, fmt.Errorf("bind %s: %w", at, err)
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// addAddress puts addr on the loopback device of the network that socket fd is in.
func addAddress(fd int, addr netip.Addr, n int) error {
	if addr.Is4() {
		request, err := unix.NewIfreq(fmt.Sprintf("lo:%d", n))
		if err != nil {
			return err
		}
		if err := request.SetInet4Addr(addr.AsSlice()); err != nil {
			return err
		}
		return unix.IoctlIfreq(fd, unix.SIOCSIFADDR, request)
	}
	request := struct { // in6_ifreq
		addr           [16]byte
		prefix, device uint32
	}{addr.As16(), 128, 1}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCSIFADDR, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}

// relay joins a connection from inside to its service.
func relay(ctx context.Context, inside net.Conn, to service) {
	defer inside.Close()
	outside, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
	if err != nil {
		return
	}
	defer outside.Close()
	defer context.AfterFunc(ctx, func() {
		_ = inside.Close()
		_ = outside.Close()
	})()
	pump := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src) // Either end learns of a failure from the close.
		if tcp, ok := dst.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pump(outside, inside) })
	pump(inside, outside)
	both.Wait()
}
