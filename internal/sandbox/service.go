package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// maxServices is the most services that one sandbox opens.
const maxServices = 100

// A service is a TCP server outside that the command may reach.
type service struct {
	host string
	port uint16
}

func (s service) String() string { return net.JoinHostPort(s.host, strconv.Itoa(int(s.port))) }

func parseServices(allow []string) ([]service, error) {
	if len(allow) > maxServices {
		return nil, fmt.Errorf("--allow opens at most %d services; use --network", maxServices)
	}
	var services []service
	for _, text := range allow {
		host, portText, err := net.SplitHostPort(text)
		port, portErr := strconv.ParseUint(portText, 10, 16)
		if host = strings.ToLower(host); err != nil || portErr != nil || port == 0 || !validHost(host) {
			return nil, fmt.Errorf("--allow %q: want HOST:PORT, such as localhost:5432 or api.example.com:443", text)
		}
		if s := (service{host, uint16(port)}); !slices.Contains(services, s) {
			services = append(services, s)
		}
	}
	return services, nil
}

func validHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == "" && !addr.IsMulticast()
	}
	return host != "" && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}
