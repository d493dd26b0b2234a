# Programs that run what they are given, by the way in which they do. A grant frees none of their words.

wrapper: sudo doas env timeout time nice ionice nohup setsid stdbuf chroot strace command builtin exec run hash enable npx uvx make awk gawk mawk sed
repeater: xargs find
interpreter: python node deno bun ruby perl php lua psql mysql sqlite
shell: sh bash dash ash zsh ksh csh tcsh fish pwsh eval source trap alias su ssh watch flock script parallel at
