/* libjpeg-turbo reports failure by a jump to the last setjmp here. */
#include "image/codecs/jpeg/libjpeg.h"

#include <setjmp.h>
#include <stdlib.h>

#include "image/codecs/jpeg/libjpeg_memory.h"
#include "image/codecs/jpeg/markers.h"
#include "image/kernels/color.h"

#include <jerror.h> /* The message numbers depend on what jpeglib.h defines. */

/* libjpeg-turbo upsamples a narrower rect differently from the whole image. */
enum { MIN_RECT_WIDTH = 8 };

/* With 512 bytes at hand for each block, libjpeg-turbo takes a faster path through Huffman codes,
 * which reads a code that does not exist as a zero and gives no warning. */
enum { MOST_BYTES_OFFERED = 511 };

struct rf_libjpeg {
    struct jpeg_decompress_struct info; /* First, so that callbacks can find the rest. */
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr input;
    struct jpeg_progress_mgr progress;
    struct jpeg_memory_mgr *own_memory; /* Holds what jpeg_create_decompress allocated. */
    rf_libjpeg_memory arena_memory;
    rf_jpeg_extent extent;
    size_t offered;         /* Where in the file the bytes in `input` end. */
    bool past_end;          /* `input` has been given an end marker that the file lacks. */
    int32_t skipped_pixels; /* Decoded to the left of the rect. */
    rf_image_source *source;
    rf_error *error;
    jmp_buf failed;

    /* See rf_libjpeg_defer_damage. */
    bool defers_damage;
    int32_t damaged_row; /* Of MCUs: the highest in any scan, or INT32_MAX. */
    rf_error damage;
};

static void describe_message(j_common_ptr info, rf_error *error) {
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    rf_fail(error, RF_BAD_IMAGE, "cannot decode the JPEG: %s", message);
}

static _Noreturn void on_error(j_common_ptr info) {
    rf_libjpeg *jpeg = (rf_libjpeg *)info;
    if (!jpeg->source) {
        rf_fail_no_memory(jpeg->error);
    } else if (info->err->msg_code == JERR_OUT_OF_MEMORY) {
        rf_arena_failure(jpeg->source->scratch, jpeg->error);
    } else {
        describe_message(info, jpeg->error);
    }
    longjmp(jpeg->failed, 1);
}

/* Goes on only if the source allows pixels to be made up. `why` is the failure otherwise. */
static void complete_or_fail(rf_libjpeg *jpeg, const rf_error *why) {
    if (jpeg->source->lenient) {
        jpeg->source->completed = true;
        return;
    }
    *jpeg->error = *why;
    longjmp(jpeg->failed, 1);
}

static void on_damage(rf_libjpeg *jpeg) {
    int32_t row = (int32_t)jpeg->info.input_iMCU_row;
    if (row < jpeg->damaged_row) {
        jpeg->damaged_row = row;
        describe_message((j_common_ptr)&jpeg->info, &jpeg->damage);
    }
    if (!jpeg->defers_damage)
        complete_or_fail(jpeg, &jpeg->damage);
}

static void on_cut_short(rf_libjpeg *jpeg) {
    rf_error why;
    rf_fail_cut_short(jpeg->source, "JPEG", &why);
    complete_or_fail(jpeg, &why);
}

/* Warnings after which libjpeg makes pixels up are damage. Those that sound files can cause too
 * are suspicions, and the rest are harmless. */
static void on_message(j_common_ptr info, int level) {
    (void)level;
    rf_libjpeg *jpeg = (rf_libjpeg *)info;
    switch (info->err->msg_code) {
    case JWRN_EXTRANEOUS_DATA:
        jpeg->source->suspicion =
            jpeg->info.input_scan_number
                ? "the JPEG decodes with coded data left over, so part of its picture may be wrong"
                : "the JPEG decodes, but has stray bytes in its header";
        break;
    case JWRN_BOGUS_PROGRESSION:
        jpeg->source->suspicion = "the JPEG decodes, but a scan of it is missing or out of order";
        break;
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC:
#ifdef D_ARITH_CODING_SUPPORTED
    case JWRN_ARITH_BAD_CODE:
#endif
        on_damage(jpeg);
    }
}

/* Each scan costs a pass over the whole image, yet can be written in a few bytes. */
static void on_progress(j_common_ptr info) {
    rf_libjpeg *jpeg = (rf_libjpeg *)info;
    if (jpeg->info.input_scan_number <= jpeg->source->max_scans)
        return;
    rf_jpeg_fail_scans(jpeg->source, jpeg->error);
    longjmp(jpeg->failed, 1);
}

static void offer_input(rf_libjpeg *jpeg, size_t from) {
    jpeg->input.next_input_byte = jpeg->source->encoded.data + from;
    jpeg->input.bytes_in_buffer = RF_MIN(jpeg->extent.size - from, MOST_BYTES_OFFERED);
    jpeg->offered = from + jpeg->input.bytes_in_buffer;
}

static rf_bytes unread_input(const rf_libjpeg *jpeg) {
    size_t read = jpeg->offered - jpeg->input.bytes_in_buffer;
    return (rf_bytes){jpeg->input.next_input_byte, jpeg->extent.size - read};
}

static boolean fill_input(j_decompress_ptr info) {
    static const JOCTET END_MARKER[] = {0xFF, RF_EOI};
    rf_libjpeg *jpeg = (rf_libjpeg *)info;
    if (jpeg->offered < jpeg->extent.size) {
        offer_input(jpeg, jpeg->offered);
        return TRUE;
    }
    if (!info->input_scan_number) { /* Nothing can complete a header. */
        rf_fail_cut_short(jpeg->source, "JPEG", jpeg->error);
        longjmp(jpeg->failed, 1);
    }
    if (!jpeg->extent.lacks_end_marker || jpeg->past_end)
        on_cut_short(jpeg);
    jpeg->past_end = true;
    jpeg->input.next_input_byte = END_MARKER;
    jpeg->input.bytes_in_buffer = sizeof END_MARKER;
    return TRUE;
}

static void skip_input(j_decompress_ptr info, long count) {
    rf_libjpeg *jpeg = (rf_libjpeg *)info;
    size_t unread = jpeg->past_end ? 0 : unread_input(jpeg).size;
    offer_input(jpeg, jpeg->extent.size - unread + RF_MIN((size_t)RF_MAX(count, 0), unread));
}

static void leave_input(j_decompress_ptr info) {
    (void)info;
}

static bool create(rf_libjpeg *jpeg, rf_error *error) {
    jpeg->info.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    jpeg->error = error;
    if (setjmp(jpeg->failed))
        return false;
    jpeg_create_decompress(&jpeg->info);
    return true;
}

rf_libjpeg *rf_libjpeg_new(void) {
    rf_libjpeg *jpeg = calloc(1, sizeof *jpeg);
    if (!jpeg)
        return NULL;
    rf_error error;
    bool created = create(jpeg, &error);
    jpeg->own_memory = jpeg->info.mem;
    if (!created) {
        rf_libjpeg_free(jpeg);
        return NULL;
    }
    jpeg->input = (struct jpeg_source_mgr){
        .init_source = leave_input,
        .fill_input_buffer = fill_input,
        .skip_input_data = skip_input,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = leave_input,
    };
    jpeg->progress.progress_monitor = on_progress;
    jpeg->info.src = &jpeg->input;
    jpeg->info.progress = &jpeg->progress;
    jpeg->info.mem = &jpeg->arena_memory.methods;
    return jpeg;
}

void rf_libjpeg_free(rf_libjpeg *jpeg) {
    jpeg->info.mem = jpeg->own_memory;
    jpeg_destroy_decompress(&jpeg->info);
    free(jpeg);
}

/* libjpeg would lend the last image's tables to a file that lacks its own. */
static void forget_last_image(j_decompress_ptr info) {
    jpeg_abort_decompress(info);
    memset(info->quant_tbl_ptrs, 0, sizeof info->quant_tbl_ptrs);
    memset(info->dc_huff_tbl_ptrs, 0, sizeof info->dc_huff_tbl_ptrs);
    memset(info->ac_huff_tbl_ptrs, 0, sizeof info->ac_huff_tbl_ptrs);
}

rf_status rf_libjpeg_open(rf_image_source *source, rf_error *error) {
    rf_libjpeg *jpeg = source->libjpeg;
    RF_TRY(rf_jpeg_survey(source, &jpeg->extent, error));
    jpeg->past_end = jpeg->defers_damage = false;
    jpeg->damaged_row = INT32_MAX;
    jpeg->source = source;
    jpeg->arena_memory = rf_libjpeg_memory_from(source->scratch);
    offer_input(jpeg, 0);
    jpeg->error = error;
    if (setjmp(jpeg->failed))
        return error->status;
    forget_last_image(&jpeg->info);
    jpeg_read_header(&jpeg->info, TRUE);
    source->channels = jpeg->info.num_components == 1 ? 1 : 3;
    source->size = (rf_size){(int32_t)jpeg->info.image_width, (int32_t)jpeg->info.image_height};
    return RF_OK;
}

bool rf_libjpeg_lacks_end_marker(const rf_libjpeg *jpeg) {
    return jpeg->extent.lacks_end_marker;
}

void rf_libjpeg_defer_damage(rf_libjpeg *jpeg) {
    jpeg->defers_damage = true;
}

size_t rf_libjpeg_mcu_rows(const rf_libjpeg *jpeg) {
    return jpeg->info.progressive_mode ? 0 : jpeg->info.total_iMCU_rows;
}

static bool copy_huffman_spec(JHUFF_TBL *const *tables, int number, rf_huffman_spec *specs) {
    if (number < 0 || number >= RF_JPEG_TABLES || !tables[number])
        return false;
    memcpy(specs[number].counts, tables[number]->bits + 1, sizeof specs->counts);
    memcpy(specs[number].symbols, tables[number]->huffval, sizeof specs->symbols);
    return true;
}

static bool describe_component(const struct jpeg_decompress_struct *info, int index,
                               rf_jpeg_frame *frame) {
    const jpeg_component_info *component = &info->comp_info[index];
    int most_blocks = index == 0 && info->num_components > 1 ? 2 : 1;
    int quantizers = component->quant_tbl_no;
    if (component->h_samp_factor > most_blocks || component->v_samp_factor > most_blocks ||
        quantizers < 0 || quantizers >= NUM_QUANT_TBLS || !info->quant_tbl_ptrs[quantizers])
        return false;
    frame->components[index] =
        (rf_jpeg_component){component->dc_tbl_no, component->ac_tbl_no,
                            info->quant_tbl_ptrs[quantizers]->quantval, component->component_id};
    if (info->progressive_mode)
        return true;
    return index < info->comps_in_scan && info->cur_comp_info[index] == component &&
           copy_huffman_spec(info->dc_huff_tbl_ptrs, component->dc_tbl_no, frame->dc_specs) &&
           copy_huffman_spec(info->ac_huff_tbl_ptrs, component->ac_tbl_no, frame->ac_specs);
}

bool rf_libjpeg_describe(const rf_libjpeg *jpeg, rf_jpeg_frame *frame) {
    const struct jpeg_decompress_struct *info = &jpeg->info;
    if (info->data_precision != 8 || info->arith_code ||
        (info->jpeg_color_space != JCS_GRAYSCALE && info->jpeg_color_space != JCS_YCbCr))
        return false;
    frame->component_count = info->num_components;
    frame->x_shift = info->comp_info[0].h_samp_factor - 1;
    frame->y_shift = info->comp_info[0].v_samp_factor - 1;
    frame->restart_interval = (int32_t)info->restart_interval;
    frame->scan = unread_input(jpeg);
    frame->lacks_end_marker = jpeg->extent.lacks_end_marker;
    frame->progressive = info->progressive_mode;
    for (int i = 0; i < info->num_components; i++)
        if (!describe_component(info, i, frame))
            return false;
    /* Chroma of one or two columns is repeated, not interpolated. */
    return !frame->x_shift || info->comp_info[1].downsampled_width > 2;
}

/* Has libjpeg decode as few columns as give `wanted` its true pixels. Returns the first. */
static int32_t crop_columns(j_decompress_ptr info, rf_span wanted) {
    /* Smoothing of a progressive file would treat the rect's sides as the image's. */
    if (info->progressive_mode)
        return 0;
    /* So does upsampling, but that reaches only one pixel. */
    int32_t margin = info->max_h_samp_factor > 1, width = (int32_t)info->output_width;
    int32_t left = RF_MAX(RF_MIN(wanted.start - margin, width - MIN_RECT_WIDTH), 0);
    int32_t right = RF_MIN(RF_MAX(rf_span_end(wanted) + margin, left + MIN_RECT_WIDTH), width);
    JDIMENSION start = left, length = right - left;
    jpeg_crop_scanline(info, &start, &length);
    return (int32_t)start;
}

/* Once started. Arithmetic coding takes missing data for zeros, and so cannot tell. */
static bool had_every_scan(const struct jpeg_decompress_struct *info) {
    for (int i = 0; i < info->num_components; i++) {
        if (!info->comp_info[i].quant_table) /* Set by the component's first scan. */
            return false;
        for (int k = 0; info->progressive_mode && k < DCTSIZE2; k++)
            if (info->coef_bits[i][k])
                return false;
    }
    return !info->arith_code;
}

rf_status rf_libjpeg_start(rf_image_source *source, int32_t rows_at_once, rf_image *image,
                           rf_error *error) {
    rf_libjpeg *jpeg = source->libjpeg;
    j_decompress_ptr info = &jpeg->info;
    jpeg->error = error;
    if (setjmp(jpeg->failed))
        return error->status;
    if (info->out_color_space != JCS_CMYK)
        info->out_color_space = source->gray ? JCS_GRAYSCALE : JCS_EXT_RGBA;
    jpeg_start_decompress(info);
    if (jpeg->extent.lacks_end_marker && !had_every_scan(info))
        on_cut_short(jpeg);
    jpeg->skipped_pixels = source->rect.x.start - crop_columns(info, source->rect.x);
    jpeg_skip_scanlines(info, source->rect.y.start);
    return rf_image_new_ring(image, source, rows_at_once, (int32_t)info->output_width,
                             jpeg->skipped_pixels, error);
}

/* From the right, so that it works in place. */
static void spread_luma(uint8_t *row, int32_t width) {
    for (int32_t x = width - 1; x >= 0; x--) {
        uint32_t pixel = row[x] * 0x010101u | 0xFF000000u;
        memcpy(row + x * RF_PIXEL_BYTES, &pixel, sizeof pixel);
    }
}

/* Like Pillow, takes every file to store its inks inverted, as Adobe's programs do. */
static void convert_cmyk(uint8_t *row, int32_t width) {
    for (uint8_t *pixel = row; pixel < row + width * RF_PIXEL_BYTES; pixel += RF_PIXEL_BYTES) {
        for (int channel = 0; channel < 3; channel++)
            pixel[channel] = (uint8_t)((pixel[channel] * pixel[3] + 127) / 255);
        pixel[3] = 255;
    }
}

static void finish_row(const rf_libjpeg *jpeg, uint8_t *row) {
    int32_t width = (int32_t)jpeg->info.output_width;
    if (jpeg->info.out_color_space == JCS_GRAYSCALE) {
        spread_luma(row, width);
    } else if (jpeg->info.out_color_space == JCS_CMYK) {
        convert_cmyk(row, width);
        if (jpeg->source->gray)
            rf_make_gray(row, width);
    }
}

/* Upsampling down the columns reaches one pixel further. */
static bool needs_damaged_row(const rf_libjpeg *jpeg, rf_span band) {
    int32_t blocks_down = jpeg->info.max_v_samp_factor;
    int32_t reach = blocks_down > 1 && !jpeg->source->gray;
    int32_t last = jpeg->source->rect.y.start + rf_span_end(band) - 1 + reach;
    return last / (blocks_down * DCTSIZE) >= jpeg->damaged_row;
}

static void decode_band(rf_libjpeg *jpeg, const rf_image *image, rf_span band) {
    if (jpeg->defers_damage && needs_damaged_row(jpeg, band))
        complete_or_fail(jpeg, &jpeg->damage);
    JSAMPROW rows[RF_BAND_ROWS];
    for (int32_t i = 0; i < band.length; i++)
        rows[i] = rf_image_row(image, band.start + i) - jpeg->skipped_pixels * RF_PIXEL_BYTES;
    for (int32_t done = 0; done < band.length;) {
        JDIMENSION count = jpeg_read_scanlines(&jpeg->info, rows + done, band.length - done);
        if (!count)
            ERREXIT(&jpeg->info, JERR_TOO_LITTLE_DATA);
        while (count--)
            finish_row(jpeg, rows[done++]);
    }
}

rf_status rf_libjpeg_read_band(rf_image_source *source, const rf_image *image, rf_span band,
                               rf_error *error) {
    source->libjpeg->error = error;
    if (setjmp(source->libjpeg->failed))
        return error->status;
    decode_band(source->libjpeg, image, band);
    return RF_OK;
}

void rf_libjpeg_read_trailer(rf_image_source *source) {
    rf_error error;
    source->libjpeg->error = &error;
    if (setjmp(source->libjpeg->failed))
        source->suspicion = "the JPEG decodes, but what follows its last row is damaged";
    else
        jpeg_finish_decompress(&source->libjpeg->info);
    source->libjpeg->error = NULL;
}
