//go:build amd64 || arm64

package shell

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// syscallFilter returns a seccomp program that closes what namespaces leave open:
// the user's key rings, sockets to a hypervisor, memory that belongs to no
// process, and further user namespaces, in which a command would have capabilities.
func syscallFilter() []byte {
	const (
		number, architecture, firstArgument = 0, 4, 16 // offsets in struct seccomp_data

		x32     = 0x40000000
		allow   = unix.SECCOMP_RET_ALLOW
		refuse  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
		unknown = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // which makes programs try an older call
	)
	var program []unix.SockFilter
	load := func(offset uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	jump := func(test uint16, value uint32, ifTrue, ifFalse uint8) {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse})
	}
	answer := func(verdict uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict})
	}
	refuseIf := func(call uint32, test uint16, argument uint32) {
		jump(unix.BPF_JEQ, call, 0, 4)
		load(firstArgument)
		jump(test, argument, 0, 1)
		answer(refuse)
		answer(allow)
	}

	native := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		native = unix.AUDIT_ARCH_AARCH64
	}
	load(architecture)
	jump(unix.BPF_JEQ, native, 1, 0)
	answer(unknown)
	load(number)
	jump(unix.BPF_JGE, x32, 0, 1)
	answer(unknown)
	for _, call := range []uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
		unix.SYS_MEMFD_CREATE, unix.SYS_SHMGET,
		unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, // whose arguments a filter cannot see
	} {
		jump(unix.BPF_JEQ, call, 0, 1)
		answer(unknown)
	}
	refuseIf(unix.SYS_CLONE, unix.BPF_JSET, unix.CLONE_NEWUSER)
	refuseIf(unix.SYS_UNSHARE, unix.BPF_JSET, unix.CLONE_NEWUSER)
	refuseIf(unix.SYS_SOCKET, unix.BPF_JEQ, unix.AF_VSOCK)
	answer(allow)

	encoded, _ := binary.Append(nil, binary.NativeEndian, program) // It fails only for types of no fixed size.
	return encoded
}
