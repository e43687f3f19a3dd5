//! The words that have a symbol of their own in a signature. Digits have been folded to `0`, and `_` parts two words.
//!
//! With one symbol for a whole list, what the model learns of `sleep(` holds for `benchmark(`. A change here changes
//! the features, so it needs a new [`Shape`](crate::Shape) once models of the old one have been released.

pub(crate) const OF_THREE_KINDS: [&str; 14] = [
    "and or xor",
    "like rlike regexp between is in not",
    "select",
    "union",
    "from where having order group by limit into values set table all distinct case when then else end as procedure",
    "insert update delete drop create alter truncate exec execute declare waitfor shutdown grant",
    "null true false",
    "sleep benchmark delay concat substring substr mid ascii char chr hex unhex cast convert count length version \
     database user extractvalue updatexml ifnull coalesce exists rand floor randomblob outfile dumpfile cmdshell",
    "script iframe object embed svg img body input video audio details marquee form meta link style base frame math \
     button textarea source applet",
    "alert confirm prompt eval fetch atob settimeout setinterval fromcharcode function constructor import",
    "document window location cookie domain innerhtml top self parent localstorage",
    "javascript vbscript srcdoc expression",
    "cat ls id pwd echo sh env ps rm cp mv dir type ping head tail find grep touch kill",
    "whoami uname wget curl nc ncat netcat bash zsh ksh nslookup ifconfig ipconfig netstat chmod powershell cmd \
     certutil systeminfo tasklist hostname python python0 perl ruby php telnet mkfifo busybox printf sudo passwd \
     system passthru popen ifs",
];

pub(crate) const OF_FIVE_KINDS: [&str; 29] = [
    // SQL.
    "and or xor",
    "like rlike regexp between is in not ilike div",
    "select",
    "union",
    "from where having order group by limit into values set table all distinct case when then else end as procedure \
     begin",
    "insert update delete drop create alter truncate exec execute declare waitfor shutdown grant revoke call rename",
    "null true false",
    "sleep benchmark delay concat substring substr mid ascii char chr hex unhex cast convert count length version \
     database user extractvalue updatexml ifnull coalesce exists rand floor randomblob outfile dumpfile cmdshell if \
     iif elt ord nvl isnull xmltype varchar nchar md0 analyse",
    "xp sp pg dbms utl sys sysobjects syscolumns sysusers sysibm ctxsys information schema dual master mysql sqlite rdb",
    // Markup and scripts.
    "script",
    "iframe object embed svg img body input video audio details marquee form meta link style base frame math button \
     textarea source applet frameset isindex bgsound layer animate keygen image xss",
    "alert confirm prompt eval atob settimeout setinterval fromcharcode msgbox execscript",
    "document window location cookie domain innerhtml top self parent localstorage globalthis frames opener",
    "javascript vbscript livescript srcdoc expression behavior binding",
    "src href action formaction background dynsrc lowsrc poster xlink codebase autofocus",
    "fetch function constructor import require",
    // Shells.
    "cat ls id pwd echo sh env ps rm cp mv dir type ping head tail find grep touch kill",
    "whoami uname wget curl nc ncat netcat bash zsh ksh nslookup ifconfig ipconfig netstat chmod powershell cmd \
     certutil systeminfo tasklist hostname telnet mkfifo busybox ifs socat tftp wmic bitsadmin mshta rundll00 \
     regsvr00 schtasks netsh taskkill iex pwsh cscript wscript findstr crontab useradd",
    "python python0 perl ruby php printf sudo awk sed xargs base00 dig net reg del ver expr",
    "system passthru popen phpinfo getruntime processbuilder execsync subprocess assert",
    // Windows batch.
    "for do",
    "exist errorlevel defined cmdextversion equ neq lss leq gtr geq",
    // Files.
    "etc proc windows winnt system00 boot inf ssh inetpub",
    "passwd shadow environ cmdline ini htaccess htpasswd hosts sam",
    "bin usr var tmp dev",
    // Templates and lookups.
    "jndi ldap ldaps rmi iiop lower upper",
    "class mro subclasses globals builtins getclass forname classloader memberaccess freemarker mainmodule lipsum \
     cycler runtime",
    // What marks harmless text.
    "the of to that this with you it was are have my but be we an can which will should",
    "http https www com org",
];
