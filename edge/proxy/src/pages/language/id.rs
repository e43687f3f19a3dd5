//! Indonesian.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "id",
    direction: "ltr",
    plural: |_| 0,
    waits: [&["dalam {} detik"], &["dalam {} menit"], &["dalam {} jam"], &["dalam {} hari"]],
    request_id_label: "ID permintaan:",
    contact_label: "Kontak:",

    block_title: "Akses diblokir",
    block: "Aturan situs ini menolak permintaan Anda. Jika ini keliru, kirimkan ID di bawah kepada pemilik situs.",
    rate_limit_title: "Terlalu banyak permintaan",
    try_again: "Coba lagi {}.",

    challenge_title: "Tunggu sebentar",
    checking: "Sedang memeriksa browser Anda. Ini hanya sebentar.",
    progress: "Kemajuan",
    continue_to_site: "Lanjutkan ke situs",
    needs_browser: "Situs ini memeriksa pengunjungnya. Buka situs ini di browser, lalu coba lagi.",
    needs_script: "Pemeriksaan ini memerlukan JavaScript dan cookie. Izinkan keduanya, lalu muat ulang halaman.",
    needs_cookies: "Pemeriksaan ini memerlukan cookie. Izinkan cookie untuk situs ini, lalu buka lagi halamannya.",
    automated: "Browser ini dikendalikan oleh program. Buka halaman di browser yang tidak dikendalikan program.",
    unfinished: "Pemeriksaan tidak dapat diselesaikan. Muat ulang halaman untuk mencoba lagi.",
    keeps_asking: "Browser Anda lolos pemeriksaan, tetapi situs terus memintanya. Muat ulang halaman.",
    passed: "Browser Anda telah lolos pemeriksaan. Kembali, lalu buka lagi tautannya.",
    form_not_sent: "Kiriman Anda belum sampai ke situs.",
    form_send_again: "Kembali, lalu kirim lagi.",
    form_wait: "Kembali, tunggu sebentar, lalu kirim lagi.",
    form_passed: "Browser Anda kini telah lolos pemeriksaan: kembali, lalu kirim lagi.",
    form_needs_cookies: "Izinkan cookie untuk situs ini, lalu kembali dan kirim lagi.",
    busy_title: "Situs sedang sibuk",
    queued: "Anda berada dalam antrean. Halaman ini akan berlanjut sendiri saat giliran Anda tiba.",

    not_accepted_title: "Permintaan tidak diterima",
    bad_request: "Situs tidak dapat membaca permintaan Anda.",
    too_large: "Kiriman Anda terlalu besar.",
    too_slow: "Kiriman Anda terlalu lama sampai. Coba lagi.",
    busy: "Situs tidak dapat melayani permintaan Anda saat ini.",
    unavailable_title: "Situs tidak tersedia",
    origin_down: "Situs tidak merespons. Coba lagi nanti.",
    unknown_host: "Tidak ada situs di alamat ini. Periksa ejaannya.",
};
