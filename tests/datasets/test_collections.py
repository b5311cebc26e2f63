"""The manual's command for each public collection, on a small copy of its layout and headers."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from makers import dicom, noise, tree, write
from manual import ROOT, blocks

import featurekit as fk
from featurekit.datasets.tables.columns import column

FINDINGS = (
    "No Finding,Enlarged Cardiomediastinum,Cardiomegaly,Lung Opacity,Lung Lesion,Edema,Consolidation,Pneumonia,"
    "Atelectasis,Pneumothorax,Pleural Effusion,Pleural Other,Fracture,Support Devices"
)


def table(path, header, *rows):
    data = "\n".join([header, *rows, ""]).encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(gzip.compress(data) if path.endswith(".gz") else data)


def dicoms(folder, *names, with_patient):
    Path(folder).mkdir(parents=True)
    for name in names:
        patient = {"PatientID": name.partition(".")[0]} if with_patient else {}
        Path(folder, name).write_bytes(dicom(noise(int(name[:4], 16)), bits=8, **patient))


# Each stand-in gives the label, patient and split of the images that the command should keep, in name order.


def nih():
    names = ["00000001_000.png", "00000001_001.png", "00000002_000.png", "00000003_000.png"]
    tree(Path("nih"), *(f"images_00{at // 2 + 1}/images/{name}" for at, name in enumerate(names)))
    findings = ["Effusion", "No Finding", "Effusion|Mass", "No Finding"]
    table(
        "nih/Data_Entry_2017.csv",
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],",
        *(
            f"{name},{finding},{int(name[9:12])},{int(name[:8])},58,M,PA,2682,2749,0.143,0.143,"
            for name, finding in zip(names, findings, strict=True)
        ),
    )
    table("nih/test_list.txt", *names[2:])
    return [("Effusion", "1", ""), ("No Finding", "1", ""), ("No Finding", "3", "test")]


def chexpert():
    edema = {
        "train/patient00001/study1/view1_frontal.jpg": "1.0",
        "train/patient00001/study1/view2_lateral.jpg": "1.0",
        "train/patient00001/study2/view1_frontal.jpg": "",
        "train/patient00002/study1/view1_frontal.jpg": "-1.0",
        "valid/patient64541/study1/view1_frontal.jpg": "0.0",
    }
    root = tree(Path("CheXpert-v1.0-small"), *edema)
    for split in ("train", "valid"):
        rows = [
            f"{root}/{name},Female,68,{'Lateral,' if 'lateral' in name else 'Frontal,AP'},,,,,,{value},,,,0.0,,,,1.0"
            for name, value in edema.items()
            if name.startswith(split)
        ]
        table(f"{root}/{split}.csv", f"Path,Sex,Age,Frontal/Lateral,AP/PA,{FINDINGS}", *rows)
    first = "patient00001"
    return [("1.0", first, "train"), ("0", first, "train"), ("", "patient00002", "train"), ("0", "patient64541", "val")]


def mimic():
    images = [
        ("02aa804e-bde0afdd-112c0b34-7bc16630-4e384014", 10000032, 50414267, "PA", "train"),
        ("174413ec-4ec4c1f7-34ea26b7-c5f994f8-79ef1962", 10000032, 50414267, "LATERAL", "train"),
        ("2a2277a9-b0ded155-c0de8eb9-c124d10e-82c5caab", 10000032, 53189527, "AP", "train"),
        ("68b5c4b1-227d0485-9cc38c3f-7b84ab51-4b472714", 11000011, 53911762, "AP", "validate"),
        ("ea030e7a-2e3b1346-bc518786-7a8fd698-f673b44c", 12000022, 56699142, "PA", "test"),
        ("fffabebf-74fd3a1f-673b6b41-96ec0ac9-2ab69818", 12000022, 57375967, "PA", "test"),
    ]
    edema = {(10000032, 50414267): "1.0", (10000032, 53189527): "", (11000011, 53911762): "-1.0"}
    edema[12000022, 56699142] = "0.0"
    tree(Path("mimic/files"), *(f"p{who // 10**6}/p{who}/s{study}/{name}.jpg" for name, who, study, *_ in images))
    table(
        "mimic/mimic-cxr-2.0.0-chexpert.csv.gz",
        "subject_id,study_id," + ",".join(sorted(FINDINGS.split(","))),
        *(f"{who},{study},,,,{value},,,,,1.0,,,,," for (who, study), value in edema.items()),
    )
    table(
        "mimic/mimic-cxr-2.0.0-metadata.csv.gz",
        "dicom_id,subject_id,study_id,PerformedProcedureStepDescription,ViewPosition,Rows,Columns,StudyDate,StudyTime,"
        "ProcedureCodeSequence_CodeMeaning,ViewCodeSequence_CodeMeaning,PatientOrientationCodeSequence_CodeMeaning",
        *(
            f"{name},{who},{study},CHEST (PA AND LAT),{view},3056,2544,21800506,213014.531,CHEST (PA AND LAT),,Erect"
            for name, who, study, view, _ in images
        ),
    )
    rows = [f"{name},{study},{who},{split}" for name, who, study, _, split in images]
    table("mimic/mimic-cxr-2.0.0-split.csv.gz", "dicom_id,study_id,subject_id,split", *rows)
    return [
        ("1.0", "10000032", "train"),
        ("0", "10000032", "train"),
        ("", "11000011", "val"),
        ("0", "12000022", "test"),
    ]


def rsna():
    well, ill = "0004cfab-14fd-4e49-80ba-63a80b6bddd6", "00436515-870c-4b36-a041-de91049b9ab4"
    dicoms("rsna/stage_2_train_images", f"{well}.dcm", f"{ill}.dcm", with_patient=True)
    rows = [f"{well},,,,,0", f"{ill},264.0,152.0,213.0,379.0,1", f"{ill},562.0,152.0,256.0,453.0,1"]
    table("rsna/stage_2_train_labels.csv", "patientId,x,y,width,height,Target", *rows)
    return [("0", "", ""), ("1", "", "")]  # patientId names the image


def vindr():
    tested, first, second = (start.ljust(32, "c") for start in ("002a34", "000434", "000530"))
    dicoms("vindr/train", f"{first}.dicom", f"{second}.dicom", with_patient=False)
    dicoms("vindr/test", f"{tested}.dicom", with_patient=False)
    findings = "Aortic enlargement,Atelectasis,Calcification,Cardiomegaly,Pneumonia,Tuberculosis,No finding"
    rows = [
        f"{name},R{reader},0,0,0,{vote},0,0,{1 - vote}"
        for name, votes in ((first, (0, 1, 1)), (second, (1, 0, 0)))
        for reader, vote in enumerate(votes, 8)
    ]
    table("vindr/annotations/image_labels_train.csv", f"image_id,rad_id,{findings}", *rows)
    table("vindr/annotations/image_labels_test.csv", f"image_id,{findings}", f"{tested},0,0,0,1,0,0,0")
    return [("1", "", "test"), ("1", "", "train"), ("0", "", "train")]


def padchest():
    images = [("PA", "['normal']"), ("L", "['normal']"), ("AP", "['pneumonia']"), ("PA", "['pneumonia', 'nodule']")]
    images.append(("AP_horizontal", "['normal']"))
    study, patient = "2053668664013634823614889189138588", "83986048806363400862345678901234"
    names = [f"{study}{at}_k6ga29.png" for at in range(len(images))]
    tree(Path("padchest"), *(f"{at // 2}/{name}" for at, name in enumerate(names)))
    table(
        "padchest/PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv.gz",
        ",ImageID,ImageDir,StudyDate_DICOM,StudyID,PatientID,PatientBirth,PatientSex_DICOM,ViewPosition_DICOM,"
        "Projection,MethodProjection,Pediatric,Modality_DICOM,ReportID,Report,MethodLabel,Labels,Localizations,labelCUIS",
        *(
            f"{at},{names[at]},{at // 2},20140915,{study}{at},{patient}{at // 2},1930.0,F,POSTEROANTERIOR,{view},"
            f'Manual review of DICOM fields,No,CR,476577{at},sin hallazg,Physician,"{labels}",[],[]'
            for at, (view, labels) in enumerate(images)
        ),
    )
    return [("normal", f"{patient}0", ""), ("pneumonia", f"{patient}1", ""), ("normal", f"{patient}2", "")]


def montgomery():
    names = ["MCUCXR_0001_0.png", "MCUCXR_0104_1.png"]
    root = tree(Path("MontgomerySet"), *(f"CXR_png/{name}" for name in names))
    for name in names:
        table(f"{root}/ClinicalReadings/{name[:-4]}.txt", "Patient's Sex: F", "Patient's Age: 027Y", "normal")
        for side, half in (("left", np.arange(24) > 12), ("right", np.arange(24) < 12)):
            write(root / f"ManualMask/{side}Mask" / name, np.tile(half, (24, 1)))
    return [("normal", "", ""), ("tuberculosis", "", "")]


def siim():
    regions = [["-1"], ["175349 7 1013 12 " * 99, "407576 2 1021 7 " * 99], ["-1"], ["252069 1 1021 3"], ["119331 47"]]
    rows = []
    for at, codes in enumerate(regions):
        study, series, image = (f"1.2.276.0.7230010.3.1.{level}.8323329.{at}.1517875188.959090" for level in (2, 3, 4))
        write(Path("siim/dicom-images-train", study, series, f"{image}.dcm"), format="PNG")
        rows += [f"{image}, {code.strip()}" for code in codes]
    table("siim/train-rle.csv", "ImageId, EncodedPixels", *rows)
    return [("-1" if codes == ["-1"] else "pneumothorax", "", "") for codes in regions]


def siim_covid():
    classes = ["Negative for Pneumonia", "Typical Appearance", "Indeterminate Appearance", "Atypical Appearance"]
    studies = ["00086460a852", "000c9c05fd14", "00292f8c37bd", "005057b3f880", "005057b3f880"]
    grades = [1, 3, 0, 2, 2]
    images = [f"{at}5761e66de9f" for at in range(len(studies))]
    tree(
        Path("siim-covid/train"), *(f"{study}/9e8302230c91/{at}.dcm" for study, at in zip(studies, images, strict=True))
    )
    rows = {
        f"{study}_study,{','.join(map(str, np.eye(4, dtype=int)[grade]))}"
        for study, grade in zip(studies, grades, strict=True)
    }
    table("siim-covid/train_study_level.csv", f"id,{','.join(classes)}", *sorted(rows))
    rows = [
        f"{image}_image,\"[{{'x': 78{at}.2, 'y': 582.4}}]\",opacity 1 78{at}.2 582.4 1815.9 2499.7,{study}"
        if grade
        else f"{image}_image,,none 1 0 0 1 1,{study}"
        for at, (image, study, grade) in enumerate(zip(images, studies, grades, strict=True))
    ]
    table("siim-covid/train_image_level.csv", "id,boxes,label,StudyInstanceUID", *rows)
    return [(classes[grade], "", "") for grade in grades]


def indiana():
    problems = ["normal", "Cardiomegaly;Pulmonary Artery", "normal", "Opacity", "normal"]
    views = [(uid, view) for uid in range(1, 6) for view in ("Frontal", "Lateral")]
    names = [f"{uid}_IM-000{uid}-{at % 2 + 3}001.dcm.png" for at, (uid, _) in enumerate(views)]
    tree(Path("indiana/images/images_normalized"), *names)
    rows = [f"{uid},{name},{view}" for name, (uid, view) in zip(names, views, strict=True)]
    table("indiana/indiana_projections.csv", "uid,filename,projection", *rows)
    rows = [
        f'{uid},{problem},{problem},"Chest, 2 views, frontal and lateral",Cough,None.,'
        f"The heart measures 1{uid} cm and the lungs are clear.,No change."
        for uid, problem in enumerate(problems, 1)
    ]
    table("indiana/indiana_reports.csv", "uid,MeSH,Problems,image,indication,comparison,findings,impression", *rows)
    return [("normal" if problem == "normal" else "abnormal", "", "") for problem in problems]


COLLECTIONS = [nih, chexpert, mimic, rsna, vindr, padchest, montgomery, siim, siim_covid, indiana]


@pytest.mark.parametrize("collection", COLLECTIONS)
def test_the_manuals_command_reads_the_collection(collection, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    expected, name = collection(), collection.__name__
    commands = (words for block in blocks(ROOT / "docs/data.md") for words in block.commands())
    [command] = [words for words in commands if name in words]
    cli(*command[1:], "--store", "store")
    dataset = fk.open("store").dataset(name)
    assert list(zip(dataset.labels, dataset.patients, dataset.splits, strict=True)) == expected
    assert {len(dataset.mask_files(row)) for row in range(len(dataset))} == {2 if collection is montgomery else 0}
    assert not dataset.log.unmatched_rows
    assert not dataset.summary()["laterals"]
    if collection is padchest:
        assert column(dataset, "view") == ["PA", "AP", "AP_horizontal"]


@pytest.mark.parametrize("heading", ["Other disease", "Other diseases"])
def test_a_heading_may_be_plural_in_one_table_only(heading, tmp_path):
    root = tree(tmp_path / "in", "a.png", "b.png")
    table(f"{tmp_path}/train.csv", "image_id,Edema,Other diseases", "a,0,1")
    table(f"{tmp_path}/test.csv", "image_id,Edema,Other disease", "b,1,1")
    tables = [tmp_path / "train.csv", tmp_path / "test.csv"]
    dataset = fk.open(tmp_path / "store").add(root, labels=tables, label_column=["Edema", heading])
    assert dataset.labels == [heading, f"Edema|{heading}"]


def test_the_error_for_run_length_codes_is_short_and_names_one_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    siim()
    store = fk.open("store")
    for options in ({}, {"vote": True}, {"positive": "-1"}, {"task": "multiclass"}):
        with pytest.raises(fk.FeaturekitError, match=r"give --map '\*=positive' if every value but '-1'") as error:
            store.add("siim", labels="siim/train-rle.csv", **options)
        assert len(str(error.value)) < 300 + len(str(tmp_path))
        assert "--vote" not in str(error.value)
    dataset = store.add("siim", labels="siim/train-rle.csv", map="*=positive")
    assert (dataset.positive, dataset.class_counts()) == ("positive", {"-1": 2, "positive": 3})
    assert [(change.old, change.new, change.images) for change in dataset.log.changes] == [("*", "positive", 3)]


def test_a_table_of_studies_joins_a_table_of_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = [label for label, *_ in siim_covid()]
    flat = tree(Path("flat"), *(f"{path.stem}.png" for path in Path("siim-covid").rglob("*.dcm")))
    tables = ["siim-covid/train_study_level.csv", "siim-covid/train_image_level.csv"]
    store = fk.open("store")
    with pytest.raises(fk.FeaturekitError, match=r"--map '\*=positive' if every value but 'none 1 0 0 1 1'"):
        store.add(flat, labels=tables)
    assert store.add(flat, labels=tables, map="*=opacity").positive == "opacity"
    dataset = store.add(flat, labels=tables, label_column=sorted(set(expected)), task="multiclass", replace=True)
    assert dataset.labels == expected


@pytest.mark.parametrize("order", [1, -1])
def test_free_text_is_neither_the_file_nor_the_label(order, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    indiana()
    tables = ["indiana/indiana_reports.csv", "indiana/indiana_projections.csv"][::order]
    store = fk.open("store")
    with pytest.raises(
        fk.FeaturekitError, match=r"'findings' has 5 different values in 5 rows.*--label-column MeSH .or Problems"
    ):
        store.add("indiana", labels=tables)
    dataset = store.add("indiana", labels=tables, label_column="Problems")
    assert dataset.labels[:4] == ["normal"] * 2 + ["Cardiomegaly;Pulmonary Artery"] * 2
    assert len(set(dataset.groups)) == 5
